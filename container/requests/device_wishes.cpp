#include "container/requests/device_wishes.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/os/files.hpp"
#include "base/text/json.hpp"
#include "container/requests/request_fields.hpp"

namespace harrier::container {
namespace {

using devices::Node;

bool is_among(const Node& node, const std::vector<Node>& nodes) {
  return std::ranges::any_of(nodes, [&node](const Node& other) { return other.is_same_device(node); });
}

/// Whether a rule such as `c 226:* rmw` lets the node be opened.
bool rule_opens(const std::vector<std::string>& rule, const Node& node) {
  const auto matches = [](const std::string& part, unsigned number) {
    return part == "*" || parse_integer(part) == number;
  };
  return rule.size() == 4 && node.type != '-' && (rule[0] == "a" || rule[0][0] == node.type) &&
         matches(rule[1], node.major_number) && matches(rule[2], node.minor_number) && rule[3] != "m";
}

class WishReader {
 public:
  WishReader(const devices::Lease& lease, Json& request)
      : lease_(lease), request_(request), host_(object_field(request, "HostConfig")) {}

  DeviceWishes take(std::string_view default_runtime) {
    const bool has_request = take_device_requests();
    if (!has_request) take_runtime_variables(default_runtime);
    take_nodes();
    take_cgroup_rules();
    return std::move(wishes_);
  }

 private:
  void deny(std::string_view what) {
    const std::string has = lease_.devices.empty() ? "no accelerator" : join(lease_.names(), ", ");
    wishes_.denied.push_back(fmt::format("The container does not get {}: this job's lease holds {}.", what, has));
  }

  void want_first(std::int64_t count) {
    const std::int64_t held = std::ssize(lease_.devices);
    if (count > held || (count < 0 && held == 0)) deny(count < 0 ? "a GPU" : fmt::format("{} GPU(s)", count));
    for (std::int64_t i = 0; i < held && (count < 0 || i < count); ++i) wishes_.complete.insert(i);
  }

  void want_listed(const std::vector<std::string>& ids) {
    // With no device filter, a step's own CUDA_VISIBLE_DEVICES holds the host's numbers.
    std::vector<std::string> host_numbers;
    for (const devices::Device& device : lease_.devices) host_numbers.push_back(std::to_string(device.index));
    if (!ids.empty() && ids == host_numbers) return want_first(-1);
    for (const std::string& id : ids) {
      const auto named = std::ranges::find_if(
          lease_.devices, [&id](const devices::Device& device) { return iequals(device.id, id) || device.name == id; });
      const std::int64_t position = parse_integer(id).value_or(named - lease_.devices.begin());
      if (id == "all") {
        want_first(-1);
      } else if (position >= 0 && position < std::ssize(lease_.devices)) {
        wishes_.complete.insert(position);
      } else if (id != "none" && id != "void") {
        deny("the GPU " + id);
      }
    }
  }

  /// Returns the CDI names that are no accelerator's.
  std::vector<std::string> want_cdi_names(const std::vector<std::string>& names) {
    std::vector<std::string> ids;
    std::vector<std::string> others;
    for (const std::string& name : names) {
      const auto pair = split_once(name, "=");
      const bool is_accelerator = pair && (pair->first.ends_with("nvidia.com/gpu") || pair->first == "amd.com/gpu" ||
                                           pair->first == "google.com/tpu");
      (is_accelerator ? ids : others).emplace_back(is_accelerator ? pair->second : name);
    }
    want_listed(ids);
    return others;
  }

  bool take_device_requests() {
    const Json requests = take_field(host_, "DeviceRequests");
    for (const Json& request : requests) {
      const std::vector<std::string> ids = json_strings(request, "DeviceIDs");
      if (json_string(request, "Driver") == "cdi") {
        const std::vector<std::string> others = want_cdi_names(ids);
        if (!others.empty()) host_["DeviceRequests"].push_back({{"Driver", "cdi"}, {"DeviceIDs", others}});
        continue;
      }
      want_listed(ids);
      if (ids.empty()) want_first(json_integer(request, "Count"));
      for (const Json& alternative : json_array(request, "Capabilities")) {
        if (!wishes_.capabilities.empty()) break;
        for (const Json& capability : alternative) wishes_.capabilities.push_back(json_text(capability));
      }
    }
    return !wishes_.complete.empty() || !wishes_.denied.empty();
  }

  void take_runtime_variables(std::string_view default_runtime) {
    const std::string named = json_string(host_, "Runtime");
    const std::string_view runtime = named.empty() ? default_runtime : named;
    if (!runtime.starts_with("nvidia") && runtime != "amd") return;
    const auto listed = find_variable(request_, runtime == "amd" ? "AMD_VISIBLE_DEVICES" : "NVIDIA_VISIBLE_DEVICES");
    // Unset, the image decides, and CUDA's images say `all`.
    if (listed || !lease_.devices.empty()) want_listed(split_list(listed.value_or("all")));
  }

  void note_node(const Node& node) {
    for (std::size_t i = 0; i < lease_.devices.size(); ++i) {
      if (is_among(node, lease_.devices[i].nodes)) wishes_.by_node.insert(i);
    }
  }

  /// A workflow names /dev/kfd, which may lie under another root.
  fs::path locate(const fs::path& path) const {
    const auto lies_there = [&path](const Node& node) { return node.path != node.name && is_within(node.name, path); };
    const bool is_moved =
        std::ranges::any_of(lease_.nodes, lies_there) || std::ranges::any_of(lease_.hidden_nodes, lies_there);
    return is_moved ? lease_.root / path.relative_path() : path;
  }

  /// The engine would pass every node in the folder.
  void keep_folder(const Json& entry, const fs::path& folder) {
    const std::string named_inside = json_string(entry, "PathInContainer");
    const fs::path inside = named_inside.empty() ? json_string(entry, "PathOnHost") : named_inside;
    std::set<fs::path> files;
    std::error_code error;
    for (fs::recursive_directory_iterator file(folder, error); !error && file != end(file); file.increment(error)) {
      if (std::error_code ignored; !file->is_symlink(ignored)) files.insert(file->path());
    }
    for (const fs::path& file : files) {
      const Node node = Node::at("/", file);
      if (node.type == '-' || is_among(node, lease_.hidden_nodes)) continue;
      note_node(node);
      host_["Devices"].push_back({{"PathOnHost", file.string()},
                                  {"PathInContainer", (inside / file.lexically_relative(folder)).string()},
                                  {"CgroupPermissions", json_string(entry, "CgroupPermissions", "rwm")}});
    }
  }

  void take_nodes() {
    Json entries = take_field(host_, "Devices");
    for (Json& entry : entries) {
      const std::string named = json_string(entry, "PathOnHost");
      const fs::path path = locate(named);
      const Node node = Node::at("/", path);
      // Podman takes CDI names here.
      if (!named.starts_with('/') && want_cdi_names({named}).empty()) continue;
      if (is_folder(path)) {
        keep_folder(entry, path);
      } else if (is_among(node, lease_.hidden_nodes)) {
        deny(named);
      } else {
        note_node(node);
        if (json_string(entry, "PathInContainer").empty()) set_field(entry, "PathInContainer", named);
        set_field(entry, "PathOnHost", path.string());
        host_["Devices"].push_back(std::move(entry));
      }
    }
  }

  void take_cgroup_rules() {
    const Json rules = take_field(host_, "DeviceCgroupRules");
    for (const Json& text : rules) {
      const std::vector<std::string> rule = split_list(json_text(text), " :");
      const auto opens = [&rule](const Node& node) { return rule_opens(rule, node); };
      const bool is_too_wide = std::ranges::any_of(lease_.hidden_nodes, opens);
      if (is_too_wide) {
        deny(fmt::format("all that the rule '{}' covers", json_text(text)));
      } else {
        host_["DeviceCgroupRules"].push_back(text);
      }
      for (const Node& node : lease_.nodes) {
        if (!opens(node)) continue;
        note_node(node);
        if (!is_too_wide) continue;
        host_["DeviceCgroupRules"].push_back(
            fmt::format("{} {}:{} {}", node.type, node.major_number, node.minor_number, rule[3]));
      }
    }
  }

  const devices::Lease& lease_;
  Json& request_;
  Json& host_;
  DeviceWishes wishes_;
};

}  // namespace

DeviceWishes take_device_wishes(Json& request, const devices::Lease& lease, std::string_view default_runtime) {
  return WishReader(lease, request).take(default_runtime);
}

}  // namespace harrier::container
