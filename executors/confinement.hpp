#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/os/files.hpp"

namespace harrier::executors {

/// A file or folder of the host that jobs find at another path, or cannot write to.
struct PoolMount {
  fs::path source;
  fs::path path;
  bool read_only = false;
};

/// The operator's limits on each job of a pool.
struct Confinement {
  /// Absent means wherever the host can give them.
  std::optional<bool> same_paths;
  bool private_network = false;
  bool private_tmp = true;
  /// Files and folders in /tmp or /dev/shm that jobs share with the host all the same.
  std::vector<fs::path> shared_paths;
  /// Zero means none.
  std::uint64_t memory = 0;
  double cpus = 0;
  int processes = 0;
  bool pin_cpus = false;
  std::vector<PoolMount> mounts;
  /// Where a supervisor records what its job has on the host.
  fs::path records_folder;
};

}  // namespace harrier::executors
