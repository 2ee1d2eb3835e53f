#pragma once

#include "container/engine/job_engine.hpp"
#include "worker/job/job_environment.hpp"
#include "worker/job/job_inputs.hpp"
#include "worker/resources/job_resource.hpp"

namespace harrier::worker {

/// Has the supervisor build the job's sandbox, and tells steps and containers of it.
class JobIsolation final : public JobResource {
 public:
  JobIsolation(const JobInputs* job, JobEnvironment* environment, link::Supervisor* supervisor,
               container::JobEngine* engine)
      : job_(*job),
        environment_(*environment),
        supervisor_(*supervisor),
        engine_(*engine),
        limits_(job->assignment.confinement) {}

  Task<> provide(StepLog* log) override;
  Task<> take_back(StepLog* log) override;

  /// Says in a step's log which of the job's limits its process has run into.
  void explain_limits(StepLog& log, int exit_code, bool in_container);

 private:
  const JobInputs& job_;
  JobEnvironment& environment_;
  link::Supervisor& supervisor_;
  container::JobEngine& engine_;
  const executors::Confinement& limits_;
  executors::LimitHits reported_;
};

}  // namespace harrier::worker
