#pragma once

#include "daemon/jobs/worker_handle.hpp"
#include "daemon/site.hpp"
#include "protocol/job/job_lock.hpp"

namespace harrier::daemon {

/// One job, from the daemon's side: its worker, and what the managers have set aside for it.
class RunningJob {
 public:
  /// Has the managers complete the assignment, and starts a worker. Throws Error.
  RunningJob(Site* site, JobPlace place, protocol::JobTicket ticket, link::Assignment assignment);
  /// Adopts the job that an earlier daemon recorded.
  RunningJob(Site* site, JobPlace place, JobRecord record);

  const JobRecord& record() const { return worker_->job(); }
  void send(const link::WorkerOrder& order) { worker_->send(order); }

  /// Waits for the worker's end, fails the job if the worker has not reported it, and has the managers clean up.
  /// The session keeps the lock of a job in the legacy protocol.
  Task<> see_out(protocol::Connection connection, protocol::Session* session);
  /// Asks the server now whether it still wants the job.
  void check_lock();

 private:
  Task<> keep_lock();
  Task<> announce_lock();
  Task<> finish_request(protocol::Session* session, std::string conclusion);
  Task<> release(bool lost);

  Site* site_;
  JobPlace place_;
  std::unique_ptr<WorkerHandle> worker_;
  std::optional<protocol::JobLock> lock_;
  bool awaits_start_ = false;
};

}  // namespace harrier::daemon
