#pragma once

#include <vector>

#include "link/supervisor.hpp"
#include "worker/log/timeline.hpp"

namespace harrier::worker {

/// A failure that is the host's, and not the workflow's.
class HostFault : public Error {
 public:
  using Error::Error;
};

/// Something that a job is given in "Set up job" and gives back at its end. The supervisor holds most of them.
/// What a resource is made with must outlive it.
class JobResource {
 public:
  virtual ~JobResource() = default;

  /// The job's cancellation cancels it; an Error fails the job.
  virtual Task<> provide(StepLog* log) = 0;

  /// Called once if provide() was, however that and the job ended, and after the executor's end_job(). Nothing
  /// cancels it, so it needs deadlines of its own.
  virtual Task<> take_back(StepLog* log) = 0;
};

/// Writes what the supervisor says to the log.
link::Remarks remarks_to(StepLog* log);

/// The resources that a job holds.
class HeldResources {
 public:
  /// One after the other, until one fails. They must outlive this.
  Task<> provide(std::vector<JobResource*> resources, StepLog* log);
  /// In reverse, beginning with one that was only partly provided. An Error becomes a warning, and the rest go on.
  Task<> take_back(StepLog* log);
  bool empty() const { return held_.empty(); }

 private:
  std::vector<JobResource*> held_;
};

}  // namespace harrier::worker
