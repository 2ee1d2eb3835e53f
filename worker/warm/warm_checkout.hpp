#pragma once

#include "executors/executor.hpp"
#include "worker/steps/step_run.hpp"
#include "worker/warm/git_mirror.hpp"

namespace harrier::worker {

/// Has the job's first actions/checkout of its own repository find the objects in place. The action then works as it
/// does in a workspace that an earlier job has left. Nothing here fails a job.
class WarmCheckout {
 public:
  /// All must outlive it.
  WarmCheckout(const JobInputs* job, const JobContexts* contexts, const JobEnvironment* environment,
               link::WarmStore* mirror, link::WarmCount* count);

  /// In "Set up job": it must have ended before any process of the job starts.
  Task<> prepare(StepLog* log);
  /// Right before an action runs, where it runs. True if it has put the seed in place; finish() must then follow.
  Task<bool> begin(const StepRun* run, executors::Executor* executor);
  Task<> finish(const StepRun* run, executors::Executor* executor);
  void clean_up() const;

 private:
  struct Wish {
    std::string commit;
    bool has_history = false;
    fs::path folder;

    bool operator==(const Wish&) const = default;
  };

  /// Nothing if a seed would not suit a checkout with these inputs.
  std::optional<Wish> wish_of(const workflow::Value& inputs) const;
  void find_step(StepLog* log);
  StringMap git_variables() const;
  Task<bool> run_script(const StepRun* run, executors::Executor* executor, std::string script) const;

  const JobInputs& job_;
  const JobContexts& contexts_;
  const JobEnvironment& environment_;
  link::WarmStore& mirror_;
  link::WarmCount& count_;
  fs::path staging_;
  /// The step that the seed is for; empty if there is no seed.
  std::string step_id_;
  Wish wish_;
  SeedOutcome seed_;
};

}  // namespace harrier::worker
