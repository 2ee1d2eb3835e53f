#include "devices/settings.hpp"

#include <algorithm>

namespace harrier::devices {

std::vector<Device> Request::candidates(const Inventory& inventory) const {
  // Cards report a little less than the size that they are sold as.
  constexpr double reported_share = 0.93;
  const auto fits = [&](const Device& device) {
    const auto names_it = [&](const std::string& name) { return inventory.find(name) == &device; };
    if (!names.empty() && std::ranges::none_of(names, names_it)) return false;
    if (!vendor.empty() && !iequals(vendor, device.vendor_name)) return false;
    // A process can use one MIG instance only.
    if (device.is_slice && count > 1) return false;
    if (!device.fault.empty()) return true;
    const bool is_model = contains('-' + as_label(device.model) + '-', '-' + as_label(model) + '-') ||
                          std::ranges::count(device.labels, to_lower(model)) != 0;
    return (model.empty() || is_model) &&
           static_cast<double>(device.memory_bytes) >= reported_share * static_cast<double>(least_memory);
  };
  std::vector<Device> found;
  std::ranges::copy_if(inventory.devices, std::back_inserter(found), fits);
  return found;
}

}  // namespace harrier::devices
