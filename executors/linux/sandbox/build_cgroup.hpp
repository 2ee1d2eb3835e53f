#pragma once

#include <string>

#include "base/async/async.hpp"
#include "executors/confinement.hpp"
#include "executors/linux/sandbox/own_cgroups.hpp"

namespace harrier::executors {

/// A cgroup with a job's limits, below which the engine runs the job's builds. A build takes no limit on processes, and
/// BuildKit takes none at all, but both take a parent.
///
/// It is at the top of the tree, and under systemd it is a slice, since Docker takes no other parent there. It is named
/// after the runner and not the job, because BuildKit reuses a layer only for a build that names the same parent. So
/// one that a lost job has left is taken over, and removed, by the runner's next job.
class BuildCgroup {
 public:
  explicit BuildCgroup(const fs::path& runner_folder);

  /// Returns its path in the tree. Throws Error.
  Task<std::string> create(Confinement limits);
  /// With all that still runs in it, however far create() got.
  Task<> remove();

 private:
  bool is_slice_;
  std::string name_;
  OwnCgroups tops_;
};

}  // namespace harrier::executors
