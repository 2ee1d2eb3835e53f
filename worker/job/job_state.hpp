#pragma once

#include <set>
#include <string>
#include <vector>

#include "container/engine/job_engine.hpp"
#include "container/names.hpp"
#include "executors/executor.hpp"
#include "link/worker_link.hpp"
#include "protocol/job/job_message.hpp"
#include "worker/actions/node_runtime.hpp"
#include "worker/commands/artifact_subjects.hpp"
#include "worker/job/job_folders.hpp"
#include "worker/job/job_signals.hpp"
#include "worker/log/problem_matchers.hpp"
#include "worker/log/timeline.hpp"

namespace harrier::worker {

class ActionLoader;
class JobContainers;
struct StepNode;

/// A failure that is the host's, and not the workflow's.
class HostFault : public Error {
 public:
  using Error::Error;
};

/// "success", "failure", "cancelled" or "skipped", as expressions see it.
std::string_view status_name(Conclusion conclusion);
/// Of two results that make one: cancelled is worse than failed, and skipped counts as success.
Conclusion worse_of(Conclusion left, Conclusion right);

/// The `steps` context of a job or of one use of a composite action.
class StepsContext {
 public:
  /// `id` is left out if it is empty or generated.
  void set_outputs(std::string_view id, const workflow::Object& outputs);
  void set_result(std::string_view id, Conclusion outcome, Conclusion conclusion);
  const workflow::Value& value() const { return value_; }

 private:
  void set(std::string_view id, const workflow::Object& members);

  workflow::Value value_ = workflow::Object();
};

/// What the steps of one job share. One thread runs them all, so background steps need no locks.
struct JobState {
  /// All of these outlive it.
  struct Services {
    const link::Assignment* assignment;
    const protocol::JobMessage* message;
    Masker* masker;
    Timeline* timeline;
    executors::Executor* executor;
    ActionLoader* actions;
    JobSignals* signals;
  };

  /// `environment` is the runner's own. Throws Error.
  JobState(const Services& given, StringMap environment);

  /// `job.status`.
  Conclusion status() const;
  /// The contexts that do not change from step to step, and `job`, `steps` and `env` as they stand.
  workflow::Scope scope() const;
  /// Puts the folder in front of the others that steps have added.
  void add_to_path(const std::string& folder);
  /// `base` behind the folders that steps have added.
  std::string search_path(std::string_view base) const;
  /// Writes `github.event` to its file, unless that is still as it was written.
  void write_event_file();
  /// A variable of the runner's own environment.
  std::string runner_variable(std::string_view name) const { return value_or_empty(runner_environment, name); }

  const link::Assignment& assignment;
  const protocol::JobMessage& message;
  Masker& masker;
  Timeline& timeline;
  executors::Executor& executor;
  ActionLoader& actions;
  JobSignals& signals;

  JobFolders folders;
  /// What steps on the host start from.
  StringMap runner_environment;
  devices::Lease lease;
  container::JobEngine engine;
  JobContainers* containers = nullptr;
  /// What the job container and Docker actions get beside the workflow's own.
  std::vector<container::Mount> container_mounts;
  StringMap container_variables;
  /// The options of the overlay that the job container gets on the operator's tool cache; empty if there is none.
  std::string tool_overlay;
  /// The work folder and the caches.
  std::vector<fs::path> own_folders{folders.work};
  /// Says in the step's log which of the job's limits a process has run into.
  std::function<void(StepLog& log, int exit_code, bool in_container)> on_process_end;

  /// The `job` context, without its status.
  workflow::Value job_context;
  workflow::Object github;
  workflow::Value runner;
  workflow::Value secrets;
  /// The workflow's, the job's, and what steps have written to GITHUB_ENV.
  workflow::Object env{workflow::Object::Keys::case_sensitive};
  /// The latest first.
  std::vector<std::string> added_paths;
  IgnoreCaseMap<std::string> run_defaults;
  StepsContext steps;
  /// Of the steps so far; status() adds what came from outside.
  Conclusion result = Conclusion::succeeded;

  ProblemMatchers matchers;
  ArtifactSubjects subjects;
  NodeFinder node;
  /// The actions that ask for Node 20 or an older one, by what they were given.
  std::set<std::string, IgnoreCaseLess> actions_left_on_node20;
  std::set<std::string, IgnoreCaseLess> actions_moved_to_node24;
  /// Hears of each of the job's own steps the first time that it, or a step within it, starts and has a post.
  std::function<void(StepNode*)> on_post_registered;

 private:
  std::optional<fs::file_time_type> event_written_at_;
};

}  // namespace harrier::worker
