#pragma once

#include "devices/device.hpp"

namespace harrier::devices {

/// ROOT/sys/bus/pci/devices/BUS_ID.
fs::path pci_folder(const fs::path& root, std::string_view bus_id);
/// The folders of one vendor's devices; `vendor` is as in "0x10de".
std::vector<fs::path> pci_devices_of(const fs::path& root, std::string_view vendor);
/// Gives a device that has a bus id its NUMA node, and the DRM nodes through which it can also be reached.
void add_pci_facts(const fs::path& root, Device& device, bool with_drm_nodes);

}  // namespace harrier::devices
