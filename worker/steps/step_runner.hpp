#pragma once

#include "worker/steps/step_run.hpp"

// The life of one step, be it the job's or a composite action's: judge it, run it, apply `continue-on-error`.
namespace harrier::worker {

enum class Verdict { run, skip, bad_env, bad_condition };

/// Evaluates the step's `env`, name and `if`. Unless the verdict is to run it, its outcome is set.
Verdict judge_step(StepRun& run);

/// Runs a step that was judged fit, and sets its outcome and conclusion. Every failure ends in those and the log.
/// The caller publishes its effects and result.
Task<> run_step(StepRun* run);

/// As run_step(), for one of the operator's hooks.
Task<> run_hook_step(StepRun* run, fs::path script);

/// One of the runner's own steps, such as "Initialize containers". It fails if `work` throws.
Task<> run_runner_step(StepRun* run, Task<> work);

}  // namespace harrier::worker
