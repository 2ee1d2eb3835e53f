#include "devices/leases/allocation.hpp"

#include <algorithm>
#include <optional>
#include "devices/system.hpp"

namespace harrier::devices {
namespace {

bool can_open(const Device& device) {
  return std::ranges::all_of(device.nodes, [&device](const Node& node) {
    const std::string name = node.name.string();
    // These are for graphics, and open to the groups `video` and `render` alone.
    if (name.starts_with(device.vendor == Vendor::nvidia ? "/dev/dri/" : "/dev/dri/card")) return true;
    return can_open_node(node, !name.starts_with("/dev/nvidia-caps/"));
  });
}

/// Nothing if the variables leave the vendor's devices alone.
std::optional<std::vector<std::string>> entries_for(Vendor vendor, const StringMap& environment) {
  if (vendor != Vendor::nvidia && vendor != Vendor::amd) return std::nullopt;
  const char* name = vendor == Vendor::nvidia ? "CUDA_VISIBLE_DEVICES" : "ROCR_VISIBLE_DEVICES";
  // Slurm leaves the variable out for a job with no GPU.
  if (environment.contains(name) || environment.contains("SLURM_JOB_ID"))
    return split_list(value_or_empty(environment, name));
  return std::nullopt;
}

/// A UUID may be cut short.
bool is_named(const Device& device, const std::vector<std::string>& entries) {
  return std::ranges::any_of(entries, [&device](const std::string& entry) {
    return parse_integer(entry) ? parse_integer(entry) == device.index : istarts_with(device.id, entry);
  });
}

/// Its numbers are the host's, so only its UUIDs say anything in a container, where the other nodes are missing anyway.
bool is_denied_by_toolkit(const Device& device, const StringMap& environment) {
  const std::string list = value_or_empty(environment, "NVIDIA_VISIBLE_DEVICES");
  return device.vendor == Vendor::nvidia && list.starts_with(device.is_slice ? "MIG-" : "GPU-") &&
         !is_named(device, split_list(list));
}

}  // namespace

void keep_to_allocation(Inventory& inventory, const StringMap& environment) {
  const bool is_allocated = environment.contains("SLURM_JOB_ID") || environment.contains("KUBERNETES_SERVICE_HOST");
  // By vendor, the host's numbers of the GPUs that can be opened.
  std::map<Vendor, std::map<int, int>> numbers;
  for (Device& device : std::exchange(inventory.devices, {})) {
    bool is_own = !is_allocated || can_open(device);
    if (is_own && is_allocated && (device.vendor == Vendor::nvidia || device.vendor == Vendor::amd)) {
      std::map<int, int>& known = numbers[device.vendor];
      device.index = known.try_emplace(device.index, static_cast<int>(known.size())).first->second;
    }
    const auto entries = entries_for(device.vendor, environment);
    is_own = is_own && (!entries || is_named(device, *entries)) && !is_denied_by_toolkit(device, environment);
    (is_own ? inventory.devices : inventory.foreign).push_back(std::move(device));
  }
}

}  // namespace harrier::devices
