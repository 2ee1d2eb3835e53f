#pragma once

#include <string>
#include <vector>

#include "base/os/files.hpp"

namespace harrier::daemon {

/// What the jobs of an official runner had, which `harrier import` has found and its jobs keep. The variables are in
/// `.env` and `.path` beside the registration, where the operator can change them.
struct OldSetup {
  /// The official runner's.
  fs::path folder;
  /// Empty if it cannot be kept, and then neither is anything below.
  std::string user;
  /// What its service gave beyond that user's own groups.
  std::string primary_group;
  std::vector<std::string> groups;
  /// With no link in it. Empty if it cannot be kept.
  fs::path work_folder;
  fs::path tool_cache;

  bool operator==(const OldSetup&) const = default;
};

}  // namespace harrier::daemon
