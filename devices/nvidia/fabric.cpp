#include "devices/nvidia/fabric.hpp"

#include <algorithm>

#include "devices/pci.hpp"

namespace harrier::devices {
namespace {

bool runs_fabric_manager(const fs::path& root) {
  // The kernel keeps 15 letters of a program's name.
  return std::ranges::any_of(list_folder(root / "proc"), [](const fs::path& process) {
    return parse_integer(process.filename().string()) &&
           read_attribute(process / "comm").starts_with("nv-fabricmanage");
  });
}

}  // namespace

bool lacks_fabric_manager(const fs::path& root) {
  const auto is_switch = [](const fs::path& folder) { return read_attribute(folder / "class").starts_with("0x0680"); };
  if (std::ranges::none_of(pci_devices_of(root, "0x10de"), is_switch)) return false;
  // The kernel's threads show only in the host's own list of processes, and only to those who may see all of it.
  const bool sees_all = root == "/" ? read_attribute("/proc/2/comm") == "kthreadd" : is_folder(root / "proc/driver");
  return sees_all && !runs_fabric_manager(root) && (root == "/" || !runs_fabric_manager("/"));
}

}  // namespace harrier::devices
