#include "devices/device.hpp"

#include <algorithm>

namespace harrier::devices {

bool Node::is_same_device(const Node& other) const {
  if (type == '-' || other.type == '-') return path == other.path;
  return type == other.type && major_number == other.major_number && minor_number == other.minor_number;
}

const Device* Inventory::find(std::string_view name) const {
  const auto found = std::ranges::find_if(
      devices, [name](const Device& device) { return iequals(device.name, name) || iequals(device.id, name); });
  return found == devices.end() ? nullptr : &*found;
}

std::vector<std::string> common_labels(const std::vector<Device>& devices) {
  std::optional<std::vector<std::string>> common;
  for (const Device& device : devices) {
    if (!device.fault.empty()) continue;
    if (!common) common = device.labels;
    std::erase_if(*common, [&](const std::string& label) { return std::ranges::count(device.labels, label) == 0; });
  }
  return common.value_or(std::vector<std::string>());
}

std::string as_label(std::string_view text) {
  std::string label = to_lower(text);
  std::ranges::replace_if(label, [](unsigned char c) { return c >= 0x80 || std::isalnum(c) == 0; }, ' ');
  return join(split_list(label, " "), "-");
}

}  // namespace harrier::devices
