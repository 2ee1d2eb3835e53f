#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/os/files.hpp"

namespace harrier::executors {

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
  /// Where a supervisor records what its job has on the host.
  fs::path records_folder;
};

}  // namespace harrier::executors
