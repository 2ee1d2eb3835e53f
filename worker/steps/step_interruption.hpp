#pragma once

#include "worker/steps/step_run.hpp"

namespace harrier::worker {

/// Runs `work` until it ends or the step must stop: at its deadline, on a `cancel` step, or when the job is cancelled
/// and its `if` no longer holds. Then it sets the outcome, logs why, and returns false.
Task<bool> run_interruptibly(StepRun* run, JobSignals* signals, Task<> work);

}  // namespace harrier::worker
