#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace harrier::cli {

/// What a systemd service says of the official runner that it starts.
struct OldService {
  /// Reads a unit, and then each of its drop-ins.
  void read(std::string_view text);
  bool starts_runner_in(const fs::path& folder) const;

  fs::path unit;
  fs::path program;
  fs::path directory;
  /// Empty means root.
  std::string user;
  std::string group;
  std::vector<std::string> groups;
  StringMap variables;
  std::vector<fs::path> variable_files;
};

/// Only root's own files in `units` count. The runner's `.service` is not asked, since a job could have written it.
std::optional<OldService> find_old_service(const fs::path& folder, const fs::path& units = "/etc/systemd/system");

}  // namespace harrier::cli
