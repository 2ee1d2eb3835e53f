#pragma once

#include "container/engine/job_engine.hpp"
#include "executors/docker/docker_executor.hpp"
#include "worker/job/job_environment.hpp"
#include "worker/job/job_inputs.hpp"
#include "worker/resources/job_resource.hpp"

namespace harrier::worker {

executors::StepHelper step_helper_of(const JobInputs& job, link::Supervisor* supervisor);

/// The job's proxy of the Docker socket, and the removal of all that the job leaves with the engine.
class EngineResource final : public JobResource {
 public:
  EngineResource(const Loop& loop, const JobInputs* job, JobEnvironment* environment, link::Supervisor* supervisor,
                 container::JobEngine* engine)
      : job_(*job), environment_(*environment), supervisor_(*supervisor), engine_(*engine), proxy_(loop) {}

  Task<> provide(StepLog* log) override;
  Task<> take_back(StepLog* log) override;

  /// Removes what a job of this runner has left with the engine, and gives its files back to the job user.
  Task<> clean_up_after_containers(StepLog* log);

 private:
  Task<> remove_from_engine(StepLog* log);
  /// Tells the host which of the runner's folders are mounted in containers that stay.
  Task<> note_deployed_mounts();
  Task<> give_files_back();

  const JobInputs& job_;
  JobEnvironment& environment_;
  link::Supervisor& supervisor_;
  container::JobEngine& engine_;
  fs::path socket_;
  std::vector<std::string> deployed_mounts_;
  TaskGroup proxy_;
};

}  // namespace harrier::worker
