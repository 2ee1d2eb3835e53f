#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "worker/steps/step_runner.hpp"

namespace harrier::worker {

/// Whether a `wait`, `wait-all` or `cancel` step is for that one.
bool covers(const workflow::Step& control, const workflow::Step& background);

/// The steps of a job that run beside the others. What they produce is held back until they are waited for.
class BackgroundSteps {
 public:
  /// The pointers must outlive it.
  BackgroundSteps(const protocol::JobMessage& message, StepRunner* runner, JobSignals* signals, TaskGroup* tasks);

  /// The step has been judged fit to run. It waits for a free place if there is none.
  void start(std::unique_ptr<StepRun> run);
  /// Carries out a `wait`, `wait-all` or `cancel` step, and returns its result.
  Task<Conclusion> control(const workflow::Step* step, StepLog* log);
  /// Waits for all that are left. Returns the worst result, but for those that a `cancel` step stopped.
  Task<Conclusion> finish();

 private:
  struct Entry {
    std::unique_ptr<StepRun> run;
    Event done;
    bool collected = false;
    bool cancelled_on_purpose = false;
  };

  Task<> run_entry(Entry* entry);
  std::vector<Entry*> targets_of(const workflow::Step& step);
  Task<Conclusion> collect(std::vector<Entry*> entries);

  StepRunner& runner_;
  JobSignals& signals_;
  TaskGroup& tasks_;
  std::int64_t free_places_;
  std::list<Entry> entries_;
};

}  // namespace harrier::worker
