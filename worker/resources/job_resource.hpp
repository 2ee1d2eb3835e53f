#pragma once

#include "worker/job/job_state.hpp"

namespace harrier::worker {

/// Something that a job is given in "Set up job" and gives back at its end. The worker opens files with the job
/// user's rights by then, so whatever needs its own takes a FileAccess.
class JobResource {
 public:
  virtual ~JobResource() = default;

  /// The job's cancellation cancels it; an Error fails the job.
  virtual Task<> provide(JobState* job, StepLog* log) = 0;

  /// Called once if provide() was, however that and the job ended, and after the executor's end_job(). Nothing
  /// cancels it, so it needs deadlines of its own. It may still set `job->result`.
  virtual Task<> take_back(JobState* job, StepLog* log) = 0;
};

class JobIsolation;

std::unique_ptr<JobResource> make_device_resource(const Loop& loop);
std::unique_ptr<JobResource> make_cache_resource();
/// The operator's tool cache, for the job to use and to write into.
std::unique_ptr<JobResource> make_tool_resource(JobIsolation* isolation);
/// The job's proxy of the Docker socket, and the removal of all that the job leaves with the engine.
std::unique_ptr<JobResource> make_engine_resource(const Loop& loop, JobIsolation* isolation);

/// Removes what a job of this runner has left with the engine, and gives its files back to the job user.
Task<> clean_up_after_containers(JobState* job, StepLog* log);

}  // namespace harrier::worker
