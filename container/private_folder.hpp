#pragma once

#include <vector>

#include "base/os/files.hpp"

namespace harrier::container {

/// A folder, such as /tmp, that a job has to itself, while the engine still sees the host's.
struct PrivateFolder {
  fs::path path;
  /// Where the engine finds the job's files.
  fs::path on_host;
  /// Its entries that are the host's own.
  std::vector<fs::path> shared;
  bool read_only = false;
};

}  // namespace harrier::container
