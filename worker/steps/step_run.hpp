#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/job/job_environment.hpp"
#include "worker/log/timeline.hpp"
#include "worker/steps/step_node.hpp"

namespace harrier::worker {

/// One stage of one step while it runs: what its expressions and processes see, and what it has produced.
/// It changes nothing of the job's; StepRunner publishes its effects.
struct StepRun {
  /// One of the job's own. `step` is null for a hook and for the runner's own steps.
  StepRun(const JobInputs* inputs_of_job, const JobContexts* job_contexts, const JobEnvironment* job_environment,
          const container::PathMap* container_paths, StepNode* step, Stage which, StepLog* step_log);
  /// A step of the composite action `outer`.
  StepRun(StepRun* outer, StepNode* step);

  /// Lays the step's own `env` over the job's and that of the steps around it. Throws TemplateError.
  void evaluate_env();
  workflow::Scope scope() const;
  /// For its `run`, `with` and `working-directory`, which see the job container's paths.
  workflow::Scope input_scope() const;
  bool is_in_job_container() const { return node != nullptr && job_container != nullptr; }
  /// Throws TemplateError.
  bool condition_holds() const;

  enum class ProcessKind { script, action, docker_action, hook };
  /// `extra` lies above the step's `env`, and below what cannot be overridden.
  StringMap process_environment(ProcessKind kind, const workflow::StringPairs& extra = {}) const;

  bool is_background() const {
    return parent != nullptr ? parent->is_background()
                             : node != nullptr && node->step.background && stage == Stage::main;
  }
  bool is_stopped() const { return stop_requested || (parent != nullptr && parent->is_stopped()); }

  const JobInputs& job;
  const JobContexts& contexts;
  const JobEnvironment& environment;
  /// The paths of the job's container; null if it has none.
  const container::PathMap* job_container;
  StepNode* node;
  Stage stage;
  StepLog& log;
  StepRun* parent = nullptr;

  workflow::Object github;
  /// Between the host and the container that it runs in, if any.
  container::PathMap paths;
  workflow::Value env;
  /// The part of `env` that later writes to GITHUB_ENV do not change.
  workflow::Object own_env = no_variables();
  /// Its `with` and the action's defaults.
  workflow::Value inputs;
  int timeout_minutes = 0;
  /// Its own, or that of the composite action around it.
  std::optional<SteadyClock::time_point> deadline;
  bool stop_requested = false;
  /// For a step of the runner's own, which has no `if` to judge again.
  bool ends_with_cancellation = false;
  /// Whether the job was cancelled already when its condition was judged.
  bool saw_cancellation = false;

  workflow::Object outputs;
  workflow::StringPairs env_changes;
  std::vector<std::string> path_changes;
  bool command_failed = false;
  /// While a composite action runs, its result so far.
  Conclusion outcome = Conclusion::succeeded;
  Conclusion conclusion = Conclusion::succeeded;
};

/// Logs the lines of a step's header that list its variables, and closes the header.
void end_step_header(const StepRun& run);

/// Logs what an action is and what it was given.
void write_action_header(const StepRun& run);

/// INPUT_NAME for each of an action's inputs.
workflow::StringPairs input_variables(const StepRun& run);

/// The variables of one of the operator's scripts, outside any step.
StringMap hook_environment(const JobContexts& contexts, const JobEnvironment& environment);

}  // namespace harrier::worker
