#include "devices/pci.hpp"
#include <algorithm>

namespace harrier::devices {

fs::path pci_folder(const fs::path& root, std::string_view bus_id) {
  return root / "sys/bus/pci/devices" / bus_id;
}

std::vector<fs::path> pci_devices_of(const fs::path& root, std::string_view vendor) {
  if (!platform().has_linux_kernel) return {};
  std::vector<fs::path> folders = list_folder(pci_folder(root, ""));
  std::erase_if(folders,
                [vendor](const fs::path& folder) { return !iequals(read_attribute(folder / "vendor"), vendor); });
  return folders;
}

void add_pci_facts(const fs::path& root, Device& device, bool with_drm_nodes) {
  if (!platform().has_linux_kernel) return;
  const fs::path folder = pci_folder(root, device.bus_id);
  device.numa_node = static_cast<int>(parse_integer(read_attribute(folder / "numa_node")).value_or(-1));
  if (!with_drm_nodes) return;
  for (const fs::path& entry : list_folder(folder / "drm")) {
    const Node node = Node::at(root, "/dev/dri" / entry.filename());
    const bool is_known = std::ranges::count(device.nodes, node.name, &Node::name) != 0;
    if (node.exists() && !is_known) device.nodes.push_back(node);
  }
}

}  // namespace harrier::devices
