#pragma once

#include "worker/steps/step_run.hpp"

// The steps that are one process. Each returns whether that succeeded, and throws Error if it cannot start.
namespace harrier::worker {

Task<bool> run_script(StepRun* run);
Task<bool> run_node_action(StepRun* run);
/// One of the operator's scripts, which runs before or after every job.
Task<bool> run_hook(StepRun* run, fs::path script);

/// The script that stands in for the container engine. Returns its exit code.
Task<int> run_container_hook(JobState* job, fs::path script, std::string input, executors::OutputSink* sink);

/// INPUT_NAME for each of an action's inputs.
workflow::StringPairs input_variables(const StepRun& run);

/// Logs what an action is and what it was given.
void write_action_header(const StepRun& run);

}  // namespace harrier::worker
