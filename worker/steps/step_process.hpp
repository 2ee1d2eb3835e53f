#pragma once

#include "worker/steps/step_run.hpp"

namespace harrier::worker {

/// Runs a step's process, and passes its output through workflow commands and problem matchers to the step's log.
/// Returns the exit code.
Task<int> run_step_process(StepRun* run, executors::StepCommand command);

/// As run_step_process(), for whatever `start` begins.
Task<int> run_with_output(StepRun* run, std::function<Task<int>(executors::OutputSink*)> start);

}  // namespace harrier::worker
