#pragma once

#include <list>

#include "base/os/host.hpp"
#include "executors/linux/process/keeper_launcher.hpp"
#include "executors/linux/sandbox/job_cgroup.hpp"
#include "executors/step_starter.hpp"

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

/// The keepers of one job's steps, which are this process's children.
class Keepers final : public StepStarter {
 public:
  Keepers(Loop loop, HostOptions options)
      : loop_(std::move(loop)), options_(std::move(options)), launcher_(options_.helper_folder) {}

  void start(const StepCommand& command, StepStreams streams) override;
  std::vector<std::string> name_orphans() override;
  std::vector<std::string> name_survivors() override;
  /// Each ends by itself once its control socket is closed.
  Task<> wait_for_all();

 private:
  std::list<Process>& living();
  bool is_spared(pid_t pid) const;

  Loop loop_;
  HostOptions options_;
  KeeperLauncher launcher_;
  std::list<Process> keepers_;
};

}  // namespace harrier::executors
