#pragma once

#include <list>
#include <vector>

#include "worker/steps/background_steps.hpp"

namespace harrier::worker {

/// All steps of a job between "Set up job" and "Complete job", in the official runner's order and numbering.
class StepSequence {
 public:
  /// All must outlive it.
  StepSequence(const Loop& loop, const JobInputs* job, JobContexts* contexts, const JobEnvironment* environment,
               JobSignals* signals, Timeline* timeline, JobContainers* containers, StepOutput* output,
               StepRunner* runner);

  /// Loads the actions, and lists the steps on the job's page. Throws Error.
  Task<> prepare(ActionLoader* actions, StepLog* setup_log);
  Task<> run();
  /// The number for "Complete job".
  int closing_number() const { return post_count_ == 0 ? listed_count_ + 1 : 2 * listed_count_ + 1; }

 private:
  struct Entry {
    /// Null for a hook, and for a step of the runner's own.
    StepNode* node;
    Stage stage;
    StepLog* log;
    /// What a step of the runner's own does.
    std::function<Task<>(StepRun*)> work;
  };

  void list_steps();
  void list_container_steps();
  void list_main_step(StepNode& node, const workflow::Scope& scope);
  StepLog* add_log(protocol::StepReport report);
  void register_post(StepNode* node, std::string name);
  Task<> run_all();
  Task<> run_entry(Entry entry);
  Task<> start_containers(StepRun* run);
  void warn_once_of_low_disk(StepLog& log);

  const JobInputs& job_;
  JobContexts& contexts_;
  const JobEnvironment& environment_;
  Timeline& timeline_;
  JobContainers& containers_;
  StepOutput& output_;
  StepRunner& runner_;
  std::list<StepNode> nodes_;
  std::vector<Entry> entries_;
  /// Run from the back.
  std::vector<Entry> posts_;
  std::map<const StepNode*, StepLog*> main_logs_;
  /// With "Set up job".
  int listed_count_ = 1;
  int post_count_ = 0;
  bool has_warned_of_disk_ = false;
  TaskGroup tasks_;
  BackgroundSteps background_;
};

}  // namespace harrier::worker
