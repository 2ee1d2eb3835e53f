#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text/json.hpp"
#include "container/requests/create_request.hpp"

namespace harrier::container {
namespace {

/// The lease decides which of these a container gets, whatever it asks for.
bool is_accelerator(const std::string& path) {
  constexpr std::array prefixes{"/dev/nvidia", "/dev/kfd", "/dev/dri", "/dev/accel"};
  return !contains(path, "..") &&
         std::ranges::any_of(prefixes, [&](const char* each) { return path.starts_with(each); });
}

/// The flag by which the request asks for more than a container's usual rights; empty if it does not.
std::string privileged_flag(const Json& host) {
  if (json_bool(host, "Privileged")) return "--privileged";
  if (!json_array(host, "CapAdd").empty()) return "--cap-add";
  if (!json_array(host, "DeviceCgroupRules").empty()) return "--device-cgroup-rule";
  if (!json_string(host, "CgroupParent").empty()) return "--cgroup-parent";
  for (const Json& device : json_array(host, "Devices")) {
    if (const std::string path = json_string(device, "PathOnHost"); !is_accelerator(path)) return "--device " + path;
  }
  if (json_member(host, "MaskedPaths").is_array() || json_member(host, "ReadonlyPaths").is_array())
    return "--security-opt";
  for (const std::string& option : json_strings(host, "SecurityOpt")) {
    if (!option.starts_with("no-new-privileges")) return "--security-opt";
  }
  for (const auto& [key, flag] :
       {std::pair("PidMode", "--pid"), std::pair("UsernsMode", "--userns"), std::pair("CgroupnsMode", "--cgroupns"),
        std::pair("NetworkMode", "--network"), std::pair("UTSMode", "--uts")}) {
    const std::string mode = json_string(host, key);
    if (mode == "host" || contains(mode, ":")) return fmt::format("{} {}", flag, mode);
  }
  return {};
}

bool lies_in(const std::string& source, const std::vector<fs::path>& folders) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(source, error);
  return !error && std::ranges::any_of(folders, [&real](const fs::path& folder) { return is_within(real, folder); });
}

[[noreturn]] void refuse_mount(const std::string& source) {
  throw Error(
      "This runner forbids mounting {} from the host. Use a named volume, or ask the runner's operator to set "
      "docker.allow_host_mounts.",
      source);
}

/// What the request mounts of the host; empty if nothing.
std::string host_mount(const Json& host, const std::vector<fs::path>& own_folders) {
  const auto is_own = [&own_folders](const std::string& source) { return lies_in(source, own_folders); };
  for (const std::string& bind : json_strings(host, "Binds")) {
    if (std::string source = bind.substr(0, bind.find(':'));
        (contains(source, "/") || source.starts_with('.')) && !is_own(source))
      return source;
  }
  for (const Json& mount : json_array(host, "Mounts")) {
    const std::string type = json_string(mount, "Type");
    if (type != "volume" && type != "tmpfs" && !is_own(json_string(mount, "Source")))
      return json_string(mount, "Source", "a folder");
    // The local volume driver's options can bind any folder.
    if (!json_object(json_member(mount, "VolumeOptions"), "DriverConfig").empty())
      return "a volume with driver options";
  }
  return json_array(host, "VolumesFrom").empty() ? "" : "another container's volumes";
}

}  // namespace

void enforce_policy(const Settings& policy, const Json& request, const std::vector<fs::path>& own_folders) {
  const Json& host = json_object(request, "HostConfig");
  if (const std::string flag = privileged_flag(host); !policy.allow_privileged && !flag.empty()) {
    throw Error("This runner forbids {}. Remove it, or ask the runner's operator to set docker.allow_privileged.",
                flag);
  }
  if (const std::string source = host_mount(host, own_folders); !policy.allow_host_mounts && !source.empty())
    refuse_mount(source);
}

void enforce_volume_policy(const Settings& policy, const Json& request, const std::vector<fs::path>& own_folders) {
  if (policy.allow_host_mounts) return;
  const Json& options = json_object(request, "DriverOpts");
  const std::string device = json_string(options, "device");
  if (json_string(options, "type") == "overlay") refuse_mount("an overlay");
  const bool is_local =
      (device.starts_with('/') && !device.starts_with("//")) || contains(json_string(options, "o"), "bind");
  if (is_local && !lies_in(device, own_folders)) refuse_mount(device);
}

}  // namespace harrier::container
