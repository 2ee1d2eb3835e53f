#include "devices/tpu/tpu.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "devices/pci.hpp"

namespace harrier::devices {
namespace {

struct Generation {
  std::string_view device_id;
  std::string_view name;
  std::uint64_t memory_gib;
  bool has_accel_node = false;
};

constexpr Generation generations[]{{"0x0027", "v2", 8, true}, {"0x005e", "v4", 32, true}, {"0x0062", "v5p", 95},
                                   {"0x0063", "v5e", 16},     {"0x006f", "v6e", 32},      {"0x0076", "7x", 192},
                                   {"0x0083", "8i", 0},       {"0x007c", "8t", 0}};

/// Google's network cards and disks have the same vendor.
std::optional<Generation> generation_of(const fs::path& folder) {
  const std::string id = to_lower(read_attribute(folder / "device"));
  if (id == "0x0027" && iequals(read_attribute(folder / "subsystem_device"), "0x004f"))
    return Generation{"0x0027", "v3", 16, true};
  const Generation* found = std::ranges::find(generations, id, &Generation::device_id);
  return found == std::end(generations) ? std::nullopt : std::optional(*found);
}

Device tpu_chip(const Generation& generation, std::string bus_id) {
  return {.id = "TPU-" + bus_id,
          .vendor = Vendor::google,
          .vendor_name = "google",
          .model = fmt::format("TPU {}", generation.name),
          .memory_bytes = generation.memory_gib << 30,
          .bus_id = std::move(bus_id),
          .labels = {"tpu", fmt::format("tpu-{}", generation.name)}};
}

}  // namespace

void discover_tpus(Inventory& inventory) {
  // By the number of their node, which is the order that libtpu's tools use.
  std::map<std::int64_t, Device> chips;
  Device* last = nullptr;
  for (const fs::path& folder : pci_devices_of(inventory.root, "0x1ae0")) {
    const std::optional<Generation> generation = generation_of(folder);
    if (!generation) continue;
    const std::string address = folder.filename().string();
    std::error_code missing;
    const std::string group = fs::read_symlink(folder / "iommu_group", missing).filename().string();
    const std::int64_t number = generation->has_accel_node ? std::ssize(chips) : parse_integer(group).value_or(-1);
    const Node node =
        Node::at(inventory.root, fmt::format("/dev/{}{}", generation->has_accel_node ? "accel" : "vfio/", number));
    if (number < 0) {
      inventory.faults.push_back(
          fmt::format("the TPU at {} has no IOMMU group; bind it to the vfio-pci driver", address));
      continue;
    }
    // The functions of one address are the cores of one chip.
    if (last == nullptr || !address.starts_with(last->bus_id.substr(0, last->bus_id.rfind('.')))) {
      last = &(chips[number] = tpu_chip(*generation, address));
      add_pci_facts(inventory.root, *last, false);
      if (!generation->has_accel_node) last->shared_nodes.push_back(Node::at(inventory.root, "/dev/vfio/vfio"));
    }
    last->nodes.push_back(node);
  }
  int index = 0;
  for (auto& [number, chip] : chips) {
    chip.index = index++;
    chip.name = fmt::format("tpu{}", chip.index);
    inventory.devices.push_back(std::move(chip));
  }
}

}  // namespace harrier::devices
