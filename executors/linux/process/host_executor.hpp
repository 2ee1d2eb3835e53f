#pragma once

#include <memory>
#include <optional>

#include "base/os/host.hpp"
#include "executors/executor.hpp"
#include "executors/linux/process/process_tree.hpp"
#include "executors/linux/sandbox/job_cgroup.hpp"

namespace harrier::executors {

/// The cgroup and the groups that each step joins. They are known only after the executor has been made.
struct JobMembership {
  const CgroupFiles* cgroup = nullptr;
  /// Those of its devices' nodes.
  std::vector<gid_t> groups;
};

struct HostOptions {
  /// Absent means this process's own.
  std::optional<User> user;
  int oom_score = 500;
  /// If set, a process whose RUNNER_TRACKING_ID is there and differs from this one outlives the job.
  std::optional<std::string> spare_unless_tracked_as;
  /// If set, it must outlive the executor.
  const JobMembership* membership = nullptr;
  /// For KeeperLauncher.
  fs::path helper_folder;
  Graces graces;
};

/// Runs steps on bare metal.
std::unique_ptr<Executor> make_host_executor(const Loop& loop, HostOptions options);

}  // namespace harrier::executors
