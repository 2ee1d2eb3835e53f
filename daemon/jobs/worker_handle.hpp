#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/os/local_socket.hpp"
#include "base/os/process.hpp"
#include "daemon/state/state_folder.hpp"
#include "daemon/warm/spare_workers.hpp"
#include "link/worker_link.hpp"

namespace harrier::daemon {

/// The daemon's end of a worker process. Dropping it leaves the worker running.
class WorkerHandle {
 public:
  /// Records the job, and starts a worker for it. That waits for its first order, so it cannot end before its record
  /// exists.
  static std::unique_ptr<WorkerHandle> start(const Loop& loop, const RunnerFolder& folder, JobRecord job,
                                             const link::Assignment& assignment, const StringMap& environment,
                                             SpareWorkers* spares);
  /// The worker of a job that an earlier daemon recorded. If it is dead, the handle is one that has ended.
  static std::unique_ptr<WorkerHandle> adopt(const Loop& loop, const RunnerFolder& folder, JobRecord job);

  WorkerHandle(const Loop& loop, JobRecord job, Fd link, std::optional<Process> process);
  WorkerHandle(const WorkerHandle&) = delete;
  ~WorkerHandle();

  const JobRecord& job() const { return job_; }
  /// An order to a worker that is gone is dropped.
  void send(const link::WorkerOrder& order);
  Task<> wait_for_end();
  /// Asks for news, unless it still owes some.
  void ping();
  bool owes_answer() const { return owes_answer_; }
  /// With its supervisor.
  void kill();
  /// The last that it has said.
  const link::WorkerNews& news() const { return news_; }
  /// False for one that had ended before it was adopted.
  bool was_reached() const { return link_descriptor_ >= 0; }
  /// Known only for a worker that this process started.
  std::optional<int> exit_code() const { return exit_code_; }

  Event past_steps;
  Event held;

 private:
  JobRecord job_;
  int link_descriptor_;
  std::optional<LineChannel> link_;
  std::optional<Process> process_;
  link::WorkerNews news_;
  bool owes_answer_ = false;
  std::optional<int> exit_code_;
};

}  // namespace harrier::daemon
