#include "container/requests/passthrough.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/os/host.hpp"
#include "base/text/json.hpp"
#include "container/requests/device_variables.hpp"
#include "container/requests/device_wishes.hpp"
#include "container/requests/request_fields.hpp"

namespace harrier::container {
namespace {

using devices::Device;
using devices::Lease;
using devices::Node;
using devices::Vendor;

/// NCCL and PyTorch's loaders fail in the engine's default of 64 MiB.
constexpr std::int64_t accelerator_shm_bytes = std::int64_t{1} << 30;

Lease part_of(const Lease& lease, const std::set<std::size_t>& positions) {
  Lease part = lease;
  part.devices.clear();
  for (const std::size_t position : positions) part.devices.push_back(lease.devices[position]);
  std::erase_if(part.nodes, [&](const Node& node) {
    const auto owns_it = [&node](const Device& device) {
      return std::ranges::any_of(device.nodes, [&node](const Node& own) { return own.path == node.path; });
    };
    return positions.empty() ||
           (std::ranges::any_of(lease.devices, owns_it) && std::ranges::none_of(part.devices, owns_it));
  });
  return part;
}

void add_once(Json& host_config, const std::string& list, Json value) {
  Json& values = array_field(host_config, list);
  if (std::find(values.begin(), values.end(), value) == values.end()) values.push_back(std::move(value));
}

bool has_entry(const Json& host_config, std::string_view list, std::string_view key, const std::string& value) {
  return std::ranges::any_of(json_array(host_config, list),
                             [&](const Json& entry) { return json_string(entry, key) == value; });
}

void add_nodes(Json& host_config, const Lease& given) {
  for (const Node& node : given.nodes) {
    if (node.type == '-') {
      add_mount(host_config, node.path.string(), node.name.string(), false);
    } else if (!has_entry(host_config, "Devices", "PathInContainer", node.name.string())) {
      array_field(host_config, "Devices")
          .push_back({{"PathOnHost", node.path.string()},
                      {"PathInContainer", node.name.string()},
                      {"CgroupPermissions", "rwm"}});
    }
  }
}

void add_what_devices_need(Json& host_config, const Lease& given, bool can_raise_limits) {
  // By number, since `render` is another group, or none, inside the image.
  for (const Node& node : given.nodes) {
    if (node.group != 0 && (node.mode & 06) != 06) add_once(host_config, "GroupAdd", std::to_string(node.group));
  }
  if (given.devices.empty() || given.has(Vendor::other)) return;
  const std::string ipc = json_string(host_config, "IpcMode");
  if (json_integer(host_config, "ShmSize") == 0 && (ipc.empty() || ipc == "private" || ipc == "shareable")) {
    set_field(host_config, "ShmSize", accelerator_shm_bytes);
  }
  if (given.has(Vendor::google)) add_once(host_config, "CapAdd", "IPC_LOCK");
  if (!can_raise_limits) return;
  if (given.has(Vendor::google)) add_once(host_config, "CapAdd", "SYS_RESOURCE");
  if (!has_entry(host_config, "Ulimits", "Name", "memlock")) {
    array_field(host_config, "Ulimits").push_back({{"Name", "memlock"}, {"Soft", -1}, {"Hard", -1}});
  }
}

/// A request for a part of what is `allowed` stands.
void keep_within(Json& host_config, const std::string& name, const std::string& allowed) {
  const std::set<int> asked = devices::read_number_list(json_string(host_config, name));
  if (!allowed.empty() && (asked.empty() || !std::ranges::includes(devices::read_number_list(allowed), asked)))
    set_field(host_config, name, allowed);
}

/// True if it lowered the number, or set it.
bool cap(Json& host_config, const std::string& name, std::int64_t most) {
  const std::int64_t asked = json_integer(host_config, name);
  if (asked > 0 && asked <= most) return false;
  set_field(host_config, name, most);
  return true;
}

}  // namespace

void Passthrough::learn_engine(const Json& info, std::string_view nvidia_mode, std::string_view search_path) {
  default_runtime = json_string(info, "DefaultRuntime");
  const std::string security = join(json_strings(info, "SecurityOptions"), ",");
  engine_can_raise_limits = root_can_raise_limits() && !contains(security, "rootless");
  engine_remaps_users = contains(security, "name=userns");
  if (!lease.has(Vendor::nvidia)) return;
  nvidia = choose_nvidia_mode(info, lease, search_path);
  for (const NvidiaMode mode : {NvidiaMode::cdi, NvidiaMode::device_request, NvidiaMode::nodes}) {
    if (nvidia_mode == mode_name(mode)) nvidia = mode;
  }
  if (nvidia == NvidiaMode::nodes) driver_files = find_driver_files(lease.root, lease.devices.front().driver);
}

std::vector<std::string> Passthrough::apply(Json& request, Devices devices, bool restarts) const {
  move_mounts(object_field(request, "HostConfig"), restarts);
  cap_resources(object_field(request, "HostConfig"));
  for (const GroupId group : devices == Devices::all ? groups : std::vector<GroupId>())
    add_once(request["HostConfig"], "GroupAdd", std::to_string(group));
  return lease.is_managed ? pass_devices(request, devices) : std::vector<std::string>();
}

std::vector<std::string> Passthrough::pass_devices(Json& request, Devices devices) const {
  DeviceWishes wishes = take_device_wishes(request, lease, default_runtime);
  Json& host_config = request["HostConfig"];
  std::set<std::size_t> whole;
  while (whole.size() < lease.devices.size()) whole.insert(whole.size());
  if (devices == Devices::all && wishes.complete.empty()) wishes.complete = whole;

  const Lease complete = part_of(lease, wishes.complete);
  if (complete.has(Vendor::nvidia)) {
    pass_nvidia(host_config, complete, std::move(wishes.capabilities));
    pass_nvidia_extras(request, wishes.denied);
  } else {
    add_nodes(host_config, complete);
  }
  // The engine gives a privileged container every device of the host, so only the variables keep it to the lease.
  const bool is_privileged = json_bool(host_config, "Privileged");
  wishes.by_node.merge(wishes.complete);
  const Lease given = part_of(lease, is_privileged && wishes.by_node.empty() ? whole : wishes.by_node);
  add_what_devices_need(host_config, given, engine_can_raise_limits);
  if (!given.devices.empty() || is_privileged || devices == Devices::all) {
    std::ranges::move(add_device_variables(request, lease, given, steps_view), std::back_inserter(wishes.denied));
  }
  if (is_privileged && !lease.hidden_nodes.empty()) {
    wishes.denied.emplace_back(
        "A privileged container can open the accelerators of other jobs. Only its variables keep it to this job's.");
  }
  // A vendor's runtime passes whatever these say, and CUDA's images say `all`.
  const bool by_hook = complete.has(Vendor::nvidia) && nvidia == NvidiaMode::device_request;
  set_variable(request, "NVIDIA_VISIBLE_DEVICES", by_hook ? join(complete.ids(), ",") : "void");
  if (find_variable(request, "AMD_VISIBLE_DEVICES")) set_variable(request, "AMD_VISIBLE_DEVICES", "void");
  const std::string runtime = json_string(host_config, "Runtime");
  if (!by_hook && (runtime.starts_with("nvidia") || runtime == "amd")) take_field(host_config, "Runtime");
  return std::move(wishes.denied);
}

void Passthrough::pass_nvidia(Json& host_config, const Lease& given, std::vector<std::string> capabilities) const {
  if (nvidia == NvidiaMode::cdi) {
    std::vector<std::string> names;
    for (const Device& device : given.devices) names.push_back("nvidia.com/gpu=" + device.id);
    host_config["DeviceRequests"].push_back({{"Driver", "cdi"}, {"DeviceIDs", names}});
    return;
  }
  // With the hook too: devices that only it has granted are lost at the next `systemctl daemon-reload`.
  add_nodes(host_config, given);
  if (nvidia == NvidiaMode::device_request) {
    if (capabilities.empty()) capabilities.emplace_back("gpu");
    host_config["DeviceRequests"].push_back(
        {{"Driver", "nvidia"}, {"DeviceIDs", given.ids()}, {"Capabilities", Json::array({capabilities})}});
    return;
  }
  for (const DriverFile& file : driver_files)
    add_mount(host_config, file.on_host.string(), file.in_container.string(), true);
}

void Passthrough::pass_nvidia_extras(Json& request, std::vector<std::string>& denied) const {
  for (NvidiaExtra& extra : find_nvidia_extras(request, lease)) {
    if (extra.needs_privilege && !allows_other_devices) {
      denied.push_back(fmt::format(
          "The container does not get the devices of {}. The runner's operator can set docker.allow_privileged.",
          extra.variable));
      continue;
    }
    if (extra.nodes.empty())
      denied.push_back(fmt::format("The container gets no device for {}: the host has none for it.", extra.variable));
    add_nodes(request["HostConfig"], {.nodes = std::move(extra.nodes)});
    for (const DriverFile& file : extra.files)
      add_mount(request["HostConfig"], file.on_host.string(), file.in_container.string(), true);
  }
}

void Passthrough::cap_resources(Json& host_config) const {
  const auto memory = static_cast<std::int64_t>(memory_limit);
  if (memory != 0) {
    if (cap(host_config, "Memory", memory) || json_integer(host_config, "MemorySwap") != 0) {
      cap(host_config, "MemorySwap", memory);
    }
    if (json_integer(host_config, "MemoryReservation") != 0) cap(host_config, "MemoryReservation", memory);
  }
  if (process_limit != 0) cap(host_config, "PidsLimit", process_limit);
  keep_within(host_config, "CpusetCpus", cpu_share.cpus);
  keep_within(host_config, "CpusetMems", cpu_share.memory_nodes);
  if (cpu_limit == 0) return;
  // The engine takes one of the two forms, never both.
  if (json_integer(host_config, "NanoCpus") != 0) {
    cap(host_config, "NanoCpus", std::llround(cpu_limit * 1e9));
  } else {
    const std::int64_t period = json_integer(host_config, "CpuPeriod");
    cap(host_config, "CpuQuota", std::llround(cpu_limit * static_cast<double>(period > 0 ? period : 100'000)));
  }
}

}  // namespace harrier::container
