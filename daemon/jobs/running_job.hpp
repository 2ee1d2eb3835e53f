#pragma once

#include "daemon/jobs/job_launcher.hpp"
#include "daemon/jobs/job_totals.hpp"
#include "daemon/jobs/worker_handle.hpp"
#include "daemon/jobs/worker_watch.hpp"
#include "daemon/resources/resource_manager.hpp"
#include "protocol/job/job_lock.hpp"

namespace harrier::daemon {

class RunningJob;
/// By the name of each one's runner on this host.
using RunningJobs = IgnoreCaseMap<RunningJob*>;

/// One job, from the daemon's side: its worker, and what the resource managers have set aside for it.
///
/// Adoption promises that every job is reported exactly once, whenever a daemon stops or dies. It rests on the job's
/// record, which is written before there is a worker, and removed only after the server has the result: by the worker,
/// or here once the job has been failed for it. So a record with no worker behind its socket means a lost job, and no
/// record means nothing to do. To write it later, or remove it sooner, would lose the jobs that a crash falls between.
/// A new worker does nothing until it is told to start, or its daemon is gone. That gives the daemon time to move it
/// out of the service's cgroup, before it has children that would stay behind there. The worker may be of an earlier
/// release than the daemon, so the record and the orders may only grow.
class RunningJob final : public Job {
 public:
  /// For a job whose worker was lost before it got that far.
  using RunHook = std::function<Task<>(std::string repository)>;

  /// Tells the managers that the job has begun. They, `totals` and `running` must outlive it.
  RunningJob(std::unique_ptr<WorkerHandle> worker, JobPlace place, std::vector<ResourceManager*> managers,
             TotalsByPool* totals, RunningJobs* running, config::WorkerLimits limits, RunHook run_completed_hook);
  RunningJob(const RunningJob&) = delete;
  ~RunningJob() override;

  const JobRecord& record() const override { return worker_->job(); }
  void cancel(Duration grace) override;
  /// Also ends a hold.
  void cancel_for_operator();
  void check_lock() override;
  Task<> see_out(protocol::Connection connection, protocol::Session* session) override;

 private:
  /// Returns why the worker had to be ended, or nothing.
  Task<std::string> wait_or_end(protocol::Connection connection);
  Task<std::string> watch_worker(protocol::Connection connection);
  Task<> ask_if_wanted(protocol::Connection connection);
  Task<> follow_hold();
  Task<> keep_lock();
  Task<> announce_lock(Event* is_held);
  Task<> follow_steps();
  Task<> finish_request(protocol::Session* session, std::string conclusion);
  Task<> release(bool lost);
  Task<> clean_up_after_loss();

  std::unique_ptr<WorkerHandle> worker_;
  JobPlace place_;
  std::vector<ResourceManager*> managers_;
  TotalsByPool& totals_;
  RunningJobs& running_;
  WorkerWatch watch_;
  RunHook run_completed_hook_;
  std::optional<protocol::JobLock> lock_;
  bool awaits_start_;
  std::optional<WallTime> reported_at_;
};

}  // namespace harrier::daemon
