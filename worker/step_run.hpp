#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/step_node.hpp"

namespace harrier::worker {

/// One stage of one step while it runs: what its expressions and processes see, and what it has produced.
struct StepRun {
  /// `step` is null for a hook, and `outer` for all but the steps of a composite action.
  StepRun(JobState* state, StepNode* step, Stage which, StepLog* step_log, StepRun* outer = nullptr);

  /// Lays the step's own `env` over the job's and that of the steps around it. Throws TemplateError.
  void evaluate_env();
  workflow::Scope scope() const;
  /// Throws TemplateError.
  bool condition_holds() const;

  enum class ProcessKind { script, action, hook };
  /// `extra` lies above the step's `env`, and below what cannot be overridden.
  StringMap process_environment(ProcessKind kind, const workflow::StringPairs& extra = {}) const;

  /// Makes its outputs, variables and paths known to later steps.
  void publish_effects();
  void publish_result();

  bool is_background() const {
    return parent != nullptr ? parent->is_background()
                             : node != nullptr && node->step.background && stage == Stage::main;
  }
  bool is_stopped() const { return stop_requested || (parent != nullptr && parent->is_stopped()); }

  JobState& job;
  StepNode* node;
  Stage stage;
  StepLog& log;
  StepRun* parent;

  workflow::Object github;
  workflow::Value env;
  /// The part of `env` that later writes to GITHUB_ENV do not change.
  workflow::Object own_env{workflow::Object::Keys::case_sensitive};
  /// Its `with` and the action's defaults.
  workflow::Value inputs;
  int timeout_minutes = 0;
  /// Its own, or that of the composite action around it.
  std::optional<SteadyClock::time_point> deadline;
  bool stop_requested = false;
  /// Whether the job was cancelled already when its condition was judged.
  bool saw_cancellation = false;

  workflow::Object outputs;
  workflow::StringPairs env_changes;
  std::vector<std::string> path_changes;
  bool command_failed = false;
  /// While a composite action runs, its result so far.
  Conclusion outcome = Conclusion::succeeded;
  Conclusion conclusion = Conclusion::succeeded;

 private:
  StepsContext& steps_context() const { return parent != nullptr ? parent->node->inner_steps : job.steps; }
};

/// Logs the lines of a step's header that list its variables, and closes the header.
void end_step_header(const StepRun& run);

}  // namespace harrier::worker
