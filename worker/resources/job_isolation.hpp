#pragma once

#include "container/engine/job_engine.hpp"
#include "executors/sandbox.hpp"
#include "worker/job/job_environment.hpp"
#include "worker/job/job_inputs.hpp"
#include "worker/resources/job_resource.hpp"

namespace harrier::worker {

/// `environment` is the runner's own. While the worker still opens files with its own rights. Throws Error.
executors::SandboxOptions sandbox_options_for(const JobInputs& job, const StringMap& environment);

/// Sets the job's sandbox up as the operator wants it, and says in the log what the host cannot give.
class JobIsolation final : public JobResource {
 public:
  JobIsolation(const JobInputs* job, JobEnvironment* environment, executors::Sandbox* sandbox,
               container::JobEngine* engine)
      : job_(*job),
        environment_(*environment),
        sandbox_(*sandbox),
        engine_(*engine),
        limits_(job->assignment.confinement) {}

  Task<> provide(StepLog* log) override;
  Task<> take_back(StepLog* log) override;

  /// Says in a step's log which of the job's limits its process has run into.
  void explain_limits(StepLog& log, int exit_code, bool in_container);

 private:
  void set_limits(StepLog& log);
  devices::View hide_devices(StepLog& log);
  std::vector<container::PrivateFolder> make_private_folders(StepLog& log);

  const JobInputs& job_;
  JobEnvironment& environment_;
  executors::Sandbox& sandbox_;
  container::JobEngine& engine_;
  const executors::Confinement& limits_;
  executors::LimitHits reported_;
};

}  // namespace harrier::worker
