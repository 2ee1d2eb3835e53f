#include "executors/linux/sandbox/own_cgroups.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text/text.hpp"

namespace harrier::executors {
namespace {

fs::path unescape(std::string_view field) {
  return replace_all(replace_all(field, "\\040", " "), "\\134", "\\");
}

/// `controller` is empty for the v2 tree.
fs::path folder_of(std::string_view mounts, std::string_view controller, const fs::path& cgroup) {
  for (const std::string_view line : split(mounts, '\n')) {
    // "ID PARENT DEVICE ROOT PLACE OPTIONS... - TYPE SOURCE CONTROLLERS"
    const auto halves = split_once(line, " - ");
    if (!halves || !halves->second.starts_with(controller.empty() ? "cgroup2 " : "cgroup ")) continue;
    const std::vector<std::string_view> fields = split(halves->first, ' ');
    const std::vector<std::string_view> options = split(split(halves->second, ' ').back(), ',');
    if (fields.size() < 5 || (!controller.empty() && std::ranges::count(options, controller) == 0)) continue;
    // A container is often given only its own part of the tree.
    const fs::path root = unescape(fields[3]);
    if (root.string().starts_with("/..") || cgroup.string().starts_with("/..") || !is_within(cgroup, root)) continue;
    fs::path folder = unescape(fields[4]);
    if (cgroup != root) folder /= cgroup.lexically_relative(root);
    if (is_file(folder / (controller.empty() ? "cgroup.controllers" : "tasks"))) return folder;
  }
  return {};
}

}  // namespace

OwnCgroups find_own_cgroups(std::string_view mounts, std::string_view memberships) {
  OwnCgroups own;
  for (const std::string_view line : split(memberships, '\n')) {
    // "NUMBER:CONTROLLERS:PATH"
    const auto numbered = split_once(line, ":");
    const auto entry = numbered ? split_once(numbered->second, ":") : std::nullopt;
    if (!entry) continue;
    if (entry->first.empty()) own.v2 = folder_of(mounts, "", entry->second);
    for (const std::string& controller : split_list(entry->first)) {
      if (fs::path folder = folder_of(mounts, controller, entry->second); !folder.empty()) {
        own.v1.emplace(controller, std::move(folder));
      }
    }
  }
  return own;
}

OwnCgroups find_own_cgroups() {
  return find_own_cgroups(read_attribute("/proc/self/mountinfo"), read_attribute("/proc/self/cgroup"));
}

void write_control(const fs::path& file, std::string_view value) {
  const Fd fd(::open(file.c_str(), O_WRONLY | O_CLOEXEC));
  if (!fd || ::write(fd.get(), value.data(), value.size()) < 0) {
    throw_errno(fmt::format("write '{}' to {}", value, file.string()));
  }
}

}  // namespace harrier::executors
