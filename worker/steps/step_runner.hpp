#pragma once

#include "worker/actions/action_loader.hpp"
#include "worker/commands/file_commands.hpp"
#include "worker/steps/step_processes.hpp"

namespace harrier::worker {

enum class Verdict { run, skip, bad_env, bad_condition };

/// The life of one step, be it the job's or a composite action's: judge it, run it, apply `continue-on-error`, and make
/// what it has produced known to later steps.
class StepRunner {
 public:
  /// All must outlive it.
  StepRunner(JobContexts* contexts, JobEnvironment* environment, JobSignals* signals, const Masker* masker,
             ActionLoader* actions, StepProcesses* processes)
      : contexts_(*contexts),
        environment_(*environment),
        signals_(*signals),
        masker_(*masker),
        actions_(*actions),
        processes_(*processes) {}

  /// It hears of each of the job's own steps the first time that it, or a step within it, starts and has a post.
  void on_post_registered(std::function<void(StepNode*)> listener) { on_post_registered_ = std::move(listener); }

  /// Evaluates the step's `env`, name and `if`. Unless the verdict is to run it, its outcome is set.
  Verdict judge(StepRun& run) const;
  /// Runs a step that was judged fit, and sets its outcome and conclusion. Every failure ends in those and the log.
  Task<> run_step(StepRun* run);
  /// As run_step(), for one of the operator's hooks.
  Task<> run_hook_step(StepRun* run, fs::path script);
  /// One of the runner's own steps, such as "Initialize containers". It fails if `work` throws.
  Task<> run_own_step(StepRun* run, Task<> work);
  /// Makes its outputs, variables, paths and result known to later steps.
  void publish(StepRun& run);

 private:
  Task<> run_action(StepRun* run, std::optional<CommandFiles>* files);
  Task<> run_composite(StepRun* run);
  Task<> run_hook_process(StepRun* run, fs::path script, std::optional<CommandFiles>* files);
  void apply_continue_on_error(StepRun& run);
  void publish_effects(StepRun& run);
  StepsContext& steps_around(const StepRun& run) const;

  JobContexts& contexts_;
  JobEnvironment& environment_;
  JobSignals& signals_;
  const Masker& masker_;
  ActionLoader& actions_;
  StepProcesses& processes_;
  std::function<void(StepNode*)> on_post_registered_;
  ArtifactSubjects subjects_;
};

}  // namespace harrier::worker
