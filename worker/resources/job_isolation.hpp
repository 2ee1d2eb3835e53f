#pragma once

#include "executors/confinement.hpp"
#include "executors/linux/process/host_executor.hpp"
#include "executors/linux/sandbox/cleanup_record.hpp"
#include "executors/linux/sandbox/job_view.hpp"
#include "worker/resources/job_resource.hpp"

namespace harrier::worker {

/// The job's place on the host: its user, its cgroup and its own /tmp. It has the executor that runs steps there.
class JobIsolation final : public JobResource {
 public:
  /// While the worker still opens files with its own rights. Throws Error.
  JobIsolation(const Loop& loop, const link::Assignment& assignment, const protocol::JobMessage& message,
               const StringMap& environment);

  executors::Executor& executor() { return *executor_; }
  /// Who steps run as, if not as the worker's own user.
  const std::optional<User>& user() const { return user_; }

  Task<> provide(JobState* job, StepLog* log) override;
  Task<> take_back(JobState* job, StepLog* log) override;

  /// For steps, puts one socket in the place of another. False if this host does not allow it.
  bool cover(const fs::path& path, const fs::path& replacement);
  executors::JobView& view() { return view_; }

 private:
  void enter_cgroup(const JobState& job);
  devices::View hide_devices(const devices::Lease& lease, StepLog& log);
  void set_limits(StepLog& log);
  void enter_view(JobState& job, StepLog& log);
  void explain_limits(StepLog& log, int exit_code, bool in_container);

  std::optional<User> user_;
  executors::Confinement limits_;
  std::string name_;
  executors::Enclosure enclosure_;
  std::unique_ptr<executors::Executor> executor_;
  std::optional<executors::JobCgroup> cgroup_;
  /// Why there is none.
  std::string cgroup_failure_;
  executors::JobView view_;
  executors::CleanupRecord cleanup_;
  Fd record_lock_;
  /// As last reported.
  std::int64_t killed_for_memory_ = 0;
  std::int64_t refused_forks_ = 0;
};

}  // namespace harrier::worker
