#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/os/files.hpp"

namespace harrier::executors {

/// The folders of the cgroups that this process is in. A hybrid host has both kinds.
struct OwnCgroups {
  /// Empty if no v2 tree is mounted.
  fs::path v2;
  /// By controller.
  std::map<std::string, fs::path, std::less<>> v1;
};

/// From the text of /proc/self/mountinfo and /proc/self/cgroup. Leaves out a tree that another mount covers.
OwnCgroups find_own_cgroups(std::string_view mounts, std::string_view memberships);
OwnCgroups find_own_cgroups();

/// Writes to a file of a cgroup. Throws Error.
void write_control(const fs::path& file, std::string_view value);

}  // namespace harrier::executors
