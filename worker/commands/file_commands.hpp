#pragma once

#include <functional>
#include <string>

#include "worker/commands/artifact_subjects.hpp"
#include "worker/steps/step_run.hpp"

namespace harrier::worker {

/// Calls `on_pair` for each `name=value` and `name<<DELIMITER` block. Throws Error at the first line that is neither.
void read_pairs(std::string_view text,
                const std::function<void(std::string_view name, std::string_view value)>& on_pair);

/// GITHUB_ENV, GITHUB_OUTPUT and the other files through which one step speaks to the runner.
class CommandFiles {
 public:
  /// Creates them, and names them in the step's `github` context.
  CommandFiles(StepRun* run, ArtifactSubjects* subjects);
  /// Takes in what the step wrote. A fault in one is logged and fails the step; the others are still read.
  void read() const;

 private:
  StepRun& run_;
  ArtifactSubjects& subjects_;
  std::string suffix_;
};

}  // namespace harrier::worker
