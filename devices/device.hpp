#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace harrier::devices {

enum class Vendor { other, nvidia, amd, google };

/// Whether a job that can open only its own GPUs is still told them in CUDA_VISIBLE_DEVICES and its kin.
enum class VisibleDevices {
  automatic,  ///< Not if it has several, since test set-ups such as JAX's then share them out by themselves.
  set,
  unset,
};

/// A file through which a device is reached.
struct Node {
  /// Examines ROOT/NAME.
  static Node at(const fs::path& root, const fs::path& name);

  /// Where it is on this host, and what jobs call it. The two differ under `discovery.root`.
  fs::path path;
  fs::path name;
  /// `c`, `b`, or `-` for what is no device node.
  char type = '-';
  unsigned major_number = 0;
  unsigned minor_number = 0;
  unsigned group = 0;
  unsigned mode = 0;

  bool exists() const { return mode != 0; }
  bool is_same_device(const Node& other) const;
};

struct Device {
  /// For people, as in "gpu3". It may change at a reboot.
  std::string name;
  /// Lasts: a UUID, a PCI address, or the configured name.
  std::string id;
  Vendor vendor = Vendor::other;
  std::string vendor_name;
  std::string model;
  std::string driver;
  /// Its number in the vendor's own order.
  int index = 0;
  /// Zero if unknown.
  std::uint64_t memory_bytes = 0;
  int numa_node = -1;
  /// As sysfs spells it.
  std::string bus_id;
  /// A MIG instance.
  bool is_slice = false;
  /// NVIDIA's persistence mode is known to be off.
  bool lacks_persistence = false;
  std::vector<std::string> labels;
  std::vector<Node> nodes;
  /// Those that every device of its kind needs too.
  std::vector<Node> shared_nodes;
  /// How well it is linked to others, by their ids: 10 across sockets, 100 and more by NVLink or XGMI.
  std::map<std::string, int> links;
  /// Why it could not be examined. Then little else is known of it.
  std::string fault;
  /// From the configuration: what a job that has it is told, and its own health commands.
  StringMap variables;
  std::string probe_command;
  std::string reset_command;
};

struct Inventory {
  fs::path root = "/";
  std::vector<Device> devices;
  /// Those that are outside this process's allocation. They are only ever hidden.
  std::vector<Device> foreign;
  /// What keeps a whole driver from working, with the fix.
  std::vector<std::string> faults;

  /// By name or id; null if there is none.
  const Device* find(std::string_view name) const;
};

/// The labels that all of these have.
std::vector<std::string> common_labels(const std::vector<Device>& devices);
/// In lower case, with a hyphen for whatever is no letter or digit.
std::string as_label(std::string_view text);

}  // namespace harrier::devices
