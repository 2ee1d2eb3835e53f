#include "config/section.hpp"

namespace harrier::config {
namespace {

std::optional<std::string> fault_in_device_name(std::string_view name) {
  if (name.find_first_of(", ") != std::string_view::npos) return "a device's name has no comma or space; rename it";
  return fault_in_name(name);
}

devices::Device read_declared_device(const Section& section, const std::vector<devices::Device>& earlier) {
  section.allow_keys_of("device");
  devices::Device device{.name = section.text("name", fault_in_device_name),
                         .vendor_name = section.has("vendor") ? to_lower(section.text("vendor")) : "other",
                         .model = section.text("model"),
                         .index = static_cast<int>(earlier.size()),
                         .memory_bytes = section.size("memory", 0),
                         .numa_node = section.integer("numa_node", -1, 0, 1023),
                         .labels = section.texts("labels", fault_in_label),
                         .probe_command = section.text("probe"),
                         .reset_command = section.text("reset")};
  device.id = device.name;
  if (device.name.empty()) section.refuse("name", "this device has no name; add name = \"...\"");
  for (const fs::path& name : section.paths("nodes")) device.nodes.push_back({.name = name});
  const Section variables = section.section("env");
  for (const auto& [name, value] : variables.table())
    device.variables[std::string(name.str())] = variables.text(name.str());
  for (const devices::Device& other : earlier) {
    if (devices::as_label(other.name) == devices::as_label(device.name))
      section.refuse("name", fmt::format("two devices are named '{}'; rename one", device.name));
    if (!device.nodes.empty() && !other.nodes.empty() && other.nodes.front().name == device.nodes.front().name)
      section.refuse("nodes", fmt::format("'{}' has this node too; list each device's own node first", other.name));
  }
  return device;
}

devices::HealthSettings read_health(const Section& health) {
  health.allow_keys_of("health");
  const devices::HealthSettings usual;
  devices::HealthSettings settings{
      .timeout = health.duration("timeout", usual.timeout),
      .settle = health.duration("settle", usual.settle),
      .interval = health.duration("interval", usual.interval),
      .reset_timeout = health.duration("reset_timeout", usual.reset_timeout),
      .wait_limit = health.duration("wait_limit", usual.wait_limit),
      .idle_memory = health.size("idle_memory", usual.idle_memory),
      .ignored_processes = health.has("ignore_processes") ? health.texts("ignore_processes") : usual.ignored_processes,
      .probe_command = health.text("probe"),
      .reset_command = health.text("reset")};
  for (const auto& [key, time] : {std::pair("timeout", settings.timeout), {"interval", settings.interval}}) {
    if (time < Duration(100)) health.refuse(key, fmt::format("'{}' must be at least \"100ms\"", key));
  }
  return settings;
}

}  // namespace

devices::HostSettings read_hardware(const Section& top) {
  const Section discovery = top.section("discovery");
  discovery.allow_keys_of("discovery");
  const std::string library = discovery.text("nvml_library");
  devices::HostSettings settings{.nvml_library = library.find_first_of(platform().path_separators) != std::string::npos
                                                     ? discovery.path("nvml_library").string()
                                                     : library,
                                 .lock_folder = discovery.path("lock_folder"),
                                 .health = read_health(top.section("health"))};
  // Naming the usual library says nothing of whether the host should have it.
  if (library == "libnvidia-ml.so.1") settings.nvml_library.clear();
  if (discovery.has("root")) {
    if (!is_folder(discovery.path("root")))
      discovery.refuse("root", "this is no folder; name the one that holds sys, proc and dev");
    settings.root = fs::canonical(discovery.path("root"));
  }
  for (const Section& device : top.sections("device"))
    settings.declared.push_back(read_declared_device(device, settings.declared));
  return settings;
}

devices::Request read_device_request(const Section& pool, devices::VisibleDevices inherited) {
  const Section select = pool.section("select");
  select.allow_keys_of("pool.select");
  const bool wants_all = pool.has("devices") && iequals(pool.find("devices")->value_or(std::string_view()), "all");
  devices::Request request{.count = wants_all
                                        ? devices::Request::all
                                        : pool.integer("devices", devices::Request().count, 0, max_devices_in_lease),
                           .vendor = select.text("vendor"),
                           .model = select.text("model"),
                           .least_memory = select.size("memory", 0),
                           .names = select.texts("names"),
                           .visible_devices = inherited};
  if (pool.has("visible_devices")) {
    using enum devices::VisibleDevices;
    const std::string choice = pool.choice("visible_devices", {"auto", "set", "unset"}, "");
    request.visible_devices = choice == "set" ? set : choice == "unset" ? unset : automatic;
  }
  if (request.count == 0 && pool.has("select"))
    pool.refuse("select", "'select' needs a number of devices; add devices = 1");
  return request;
}

}  // namespace harrier::config
