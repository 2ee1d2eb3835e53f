#pragma once

#include "worker/step_run.hpp"

namespace harrier::worker {

/// Runs a step's process, and passes its output through workflow commands and problem matchers to the step's log.
/// Returns the exit code.
Task<int> run_step_process(StepRun* run, executors::StepCommand command);

}  // namespace harrier::worker
