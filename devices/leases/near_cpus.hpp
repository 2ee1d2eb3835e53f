#pragma once

#include <set>

#include "devices/device.hpp"

namespace harrier::devices {

struct CpuShare {
  /// Both as the kernel lists them, as in "0-7,64-71".
  std::string cpus;
  std::string memory_nodes;
};

/// The cores of each NUMA node are dealt out evenly to its devices, and this is the part of the leased ones. So two
/// leases share no core, unless there are more devices than cores. Only what `allowed` lists is dealt out.
CpuShare cpus_near(const std::vector<Device>& leased, const Inventory& inventory, const CpuShare& allowed);
/// What this process may use.
CpuShare own_cpus();
std::set<int> read_number_list(std::string_view text);

}  // namespace harrier::devices
