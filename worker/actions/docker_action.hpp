#pragma once

#include "worker/job/job_containers.hpp"

namespace harrier::worker {

/// The container for one stage of a Docker action. It gives `run` that container's paths. Throws Error.
executors::ContainerSpec prepare_docker_action(StepRun& run, const JobContainers& containers);

/// "Pull IMAGE" or "Build ACTION", for an action whose image can be had before the steps start.
std::string image_step_name(const StepNode& action);
/// Provides the first action's image. The others are pulled beside it, and report their failures in their own steps.
Task<> provide_action_images(JobContainers* containers, StepLog* log, std::vector<const StepNode*> actions);

}  // namespace harrier::worker
