#include "devices/health/probe_process.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/os/descriptors.hpp"
#include "base/os/host.hpp"
#include "base/os/terminal.hpp"
#include "devices/amd/amd.hpp"
#include "devices/nvidia/cuda_trial.hpp"
#include "devices/nvidia/fabric.hpp"
#include "devices/nvidia/nvidia.hpp"
#include "devices/nvidia/nvidia_meter.hpp"
#include "devices/records.hpp"
#include "devices/system.hpp"

namespace harrier::devices {
namespace {

constexpr Duration sample_interval{500};

/// A descriptor of some process.
struct OpenFile {
  int pid;
  fs::path target;
  Node node;
};

/// Those that may be nodes of the devices, in one pass for them all.
std::vector<OpenFile> find_open_nodes(const fs::path& root, const std::vector<Node>& nodes) {
  std::vector<OpenFile> files;
  if (nodes.empty()) return files;
  std::vector<fs::path> processes = list_folder("/proc");
  if (root != "/") std::ranges::copy(list_folder(root / "proc"), std::back_inserter(processes));
  for (const fs::path& process : processes) {
    const auto pid = static_cast<int>(parse_integer(process.filename().string()).value_or(0));
    if (pid == 0 || pid == process_id()) continue;
    for (const fs::path& descriptor : list_folder(process / "fd")) {
      std::error_code gone;
      const fs::path target = fs::read_symlink(descriptor, gone);
      // Only what may be a device is examined: a file on a dead network disk would hang. A container has its own nodes.
      if (target.string().starts_with("/dev/")) {
        files.push_back({pid, target, Node::at("/", descriptor)});
      } else if (std::ranges::any_of(nodes,
                                     [&](const Node& node) { return target == node.path || target == node.name; })) {
        files.push_back({pid, target, {}});
      }
    }
  }
  return files;
}

std::vector<Holder> holders_of(const Device& device, const std::vector<OpenFile>& files) {
  std::vector<Holder> holders;
  for (const OpenFile& file : files) {
    const auto is_it = [&file](const Node& node) {
      return file.target == node.path ||
             (file.node.type == '-' ? file.target == node.name : file.node.is_same_device(node));
    };
    if (std::ranges::any_of(device.nodes, is_it) && std::ranges::count(holders, file.pid, &Holder::pid) == 0)
      holders.push_back({.pid = file.pid});
  }
  return holders;
}

/// Monitors keep a GPU's nodes open without using it, so for these the driver's own list counts.
bool driver_lists_users(const Device& device) {
  return device.vendor == Vendor::nvidia || device.vendor == Vendor::amd;
}

class Meters {
 public:
  Meters(HostSettings settings, std::vector<Device> devices, bool watching)
      : settings_(std::move(settings)), devices_(std::move(devices)) {
    bool lacks_manager = false;
    for (const Device& device : devices_) {
      if (device.vendor != Vendor::nvidia) continue;
      if (!nvml_) {
        nvml_.emplace(settings_.nvml_library);
        lacks_manager = lacks_fabric_manager(settings_.root);
      }
      NvidiaMeter& meter = nvidia_.try_emplace(device.id, &*nvml_, device, lacks_manager).first->second;
      if (watching) meter.listen_for_errors();
    }
  }

  std::vector<Reading> read() const {
    std::vector<Node> nodes;
    for (const Device& device : devices_) {
      if (!driver_lists_users(device)) std::ranges::copy(device.nodes, std::back_inserter(nodes));
    }
    const std::vector<OpenFile> open_files = find_open_nodes(settings_.root, nodes);
    std::vector<Reading> readings;
    for (const Device& device : devices_) readings.push_back(read(device, open_files));
    return readings;
  }

 private:
  Reading read(const Device& device, const std::vector<OpenFile>& open_files) const {
    Reading reading = device.vendor == Vendor::nvidia ? nvidia_.at(device.id).read()
                      : device.vendor == Vendor::amd  ? read_amd(settings_.root, device)
                                                      : Reading{.holders = holders_of(device, open_files)};
    reading.shows_a_desktop =
        std::erase_if(reading.holders, [](const Holder& holder) { return is_desktop_process(holder.pid); }) != 0;
    for (Holder& holder : reading.holders) holder.name = program_name_of(holder.pid);
    for (const Node& node : device.nodes) {
      // NVIDIA's are made on first use.
      if (device.vendor != Vendor::nvidia && !Node::at("/", node.path).exists())
        reading.fault = node.path.string() + " is missing";
    }
    return reading;
  }

  HostSettings settings_;
  std::vector<Device> devices_;
  std::optional<Nvml> nvml_;
  std::map<std::string, NvidiaMeter> nvidia_;
};

void answer(const Json& value) {
  write_all(standard_output, dump_json(value) + '\n');
}

/// With no destructors, since a thread may be stuck in the driver.
[[noreturn]] void leave() {
  std::_Exit(0);
}

/// Each answer is passed on at once, so that those before a call that hangs are not lost.
[[noreturn]] void trace_nvml(const HostSettings& settings) {
  const Nvml nvml(settings.nvml_library, [](const Nvml::Answer& given) {
    answer({{"call", given.call}, {"arguments", given.arguments}, {"code", given.code}});
  });
  Inventory inventory{.root = settings.root};
  discover_nvidia(&nvml, settings, inventory);
  for (const Device& device : inventory.devices) {
    NvidiaMeter meter(&nvml, device, false);
    meter.listen_for_errors();
    meter.read();
  }
  leave();
}

}  // namespace

void run_probe_process() {
  std::string line;
  for (std::array<char, 4096> piece{}; !contains(line, "\n");) {
    const std::size_t size = read_some(0, piece);
    if (size == 0) break;
    line.append(piece.data(), size);
  }
  const Json question = parse_json(line, "the question for `harrier probe`, which is for Harrier's own use,");
  const std::string kind = json_string(question, "ask");
  if (kind == "cuda") {
    write_all(standard_output, try_cuda() + '\n');
    leave();
  }
  const auto settings = json_object(question, "settings").get<HostSettings>();
  if (kind == "trace") trace_nvml(settings);
  if (kind == "discover") {
    const Nvml nvml(settings.nvml_library);
    Inventory inventory{.root = settings.root};
    discover_nvidia(&nvml, settings, inventory);
    answer(inventory);
    leave();
  }
  const Meters meters(settings, json_array(question, "devices").get<std::vector<Device>>(), kind == "watch");
  answer(meters.read());
  // An empty line after the question ends a watch.
  for (bool is_over = kind != "watch" || line.ends_with("\n\n"); !is_over;) {
    is_over = wait_for_input(0, sample_interval);
    answer(meters.read());
  }
  leave();
}

}  // namespace harrier::devices
