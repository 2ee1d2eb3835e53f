#pragma once

#include <functional>
#include <limits>
#include <memory>

#include "base/async/async.hpp"
#include "daemon/state/settings.hpp"

namespace harrier::daemon {

/// Where one job runs.
struct JobPlace {
  std::string runner_name;
  /// As it was when the job started or was adopted.
  config::Pool pool;
  /// Private to the daemon and the worker, and no other runner's on this host.
  RunnerFolder folder;
  fs::path work_folder;
  /// An earlier daemon started it.
  bool is_adopted = false;
  /// Empty if the host keeps none.
  fs::path log_copy;
  /// Once it has ended: as in the metrics, and why it could not run if the host is to blame.
  std::string result;
  std::string host_fault;
  bool was_refused = false;
  link::WarmReport warm;
  /// Absent if no daemon saw it end.
  std::optional<WallTime> ended_at;
  /// Only for a job that belongs in the history.
  std::optional<JobRecord> record;
};

/// How many more jobs of a pool could start now. That many of its idle runners are offered to the server.
struct Capacity {
  enum class Cause { in_use, drained, fault };

  int jobs = std::numeric_limits<int>::max();
  /// Why no more: the cause, and the fix if it needs one.
  std::string reason;
  Cause cause = Cause::in_use;
};

/// Called by a manager when its capacity_for() may have changed.
using OnCapacityChange = std::function<void()>;

/// Looks after one kind of the host's resources for the daemon.
class ResourceManager {
 public:
  virtual ~ResourceManager() = default;

  /// Runs beside the runners until it is cancelled.
  virtual Task<> run() {
    Event never;
    co_await never.wait();
  }

  virtual Capacity capacity_for(const config::Pool& /*pool*/) const { return {}; }
  /// For what holds of one standing runner alone.
  virtual Capacity capacity_of(std::string_view /*runner_name*/) const { return {}; }

  /// Fills in its part of the assignment. An Error fails the job.
  virtual void prepare_job(const JobPlace& /*job*/, link::Assignment& /*assignment*/) const {}
  /// A worker has the job, or had it under an earlier daemon. end_job() follows.
  virtual void begin_job(const JobPlace& /*job*/) {}

  /// The job has given back what it held, unless it is to be held itself. Its log may still be on the way.
  virtual void end_steps(const JobPlace& /*job*/) {}
  /// The worker is gone; if it was `lost`, it may have given nothing back. Managers are called one after the other, and
  /// the runner takes no job until all are done, so each needs a deadline of its own.
  virtual Task<> end_job(JobPlace job, bool lost) = 0;
  /// In place of those two, for a job that got no worker.
  virtual void fail_job(const JobPlace& /*job*/) {}
};

/// The pointers must outlive them.
std::unique_ptr<ResourceManager> make_isolation_manager(const StateFolder* state, const Settings* settings,
                                                        OnCapacityChange on_change);
std::unique_ptr<ResourceManager> make_docker_manager(const StateFolder* state, const Settings* settings,
                                                     OnCapacityChange on_change);
std::unique_ptr<ResourceManager> make_disk_manager(const StateFolder* state, const Settings* settings,
                                                   OnCapacityChange on_change);

}  // namespace harrier::daemon
