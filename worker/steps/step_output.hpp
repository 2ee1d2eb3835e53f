#pragma once

#include "executors/executor.hpp"
#include "worker/log/problem_matchers.hpp"
#include "worker/steps/step_run.hpp"

namespace harrier::worker {

/// Passes what steps print through workflow commands and problem matchers to their logs.
class StepOutput {
 public:
  /// `masker` must outlive it.
  explicit StepOutput(Masker* masker) : masker_(*masker) {}

  /// Reads the output of whatever `start` begins, and returns its exit code.
  Task<int> follow(StepRun* run, std::function<Task<int>(executors::OutputSink*)> start);

 private:
  Masker& masker_;
  /// One that a step adds stays for the rest of the job.
  ProblemMatchers matchers_;
};

}  // namespace harrier::worker
