#pragma once

#include "worker/steps/step_run.hpp"

namespace harrier::worker {

/// Runs one stage of a Docker action, and returns whether it succeeded. Throws Error if it cannot start.
Task<bool> run_docker_action(StepRun* run);

/// "Pull IMAGE" or "Build ACTION", for an action whose image can be had before the steps start.
std::string image_step_name(const StepNode& action);
/// Provides the first action's image. The others are pulled beside it, and report their failures in their own steps.
Task<> provide_action_images(StepRun* run, std::vector<const StepNode*> actions);

}  // namespace harrier::worker
