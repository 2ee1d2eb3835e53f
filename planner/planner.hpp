#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/text/text.hpp"
#include "planner/loaded_workflow.hpp"
#include "planner/planned_job.hpp"
#include "workflow/value.hpp"

namespace harrier::planner {

struct RunRequest {
  std::shared_ptr<const LoadedWorkflow> workflow;
  /// Empty for the workflow's default_event(). Any other must be among its triggers.
  std::string event;
  /// The `github` context: repository, ref, sha, run_id, event and the rest. The planner adds event_name, workflow,
  /// workflow_ref, workflow_sha and event.inputs.
  workflow::Value github;
  /// As typed on a command line; checked against the event's inputs, and given their types.
  StringMap inputs;
  StringMap secrets;
  StringMap vars;
  /// Ids of the jobs to run, with all that they need; empty for all jobs.
  std::vector<std::string> only_jobs;
  /// Stands for GITHUB_TOKEN in what the service evaluates, such as a secret passed to a called workflow.
  std::string github_token;
};

/// Hand the job to a runner, and answer with job_finished() however it ends.
struct StartJob {
  RunKey run = 0;
  JobKey key = 0;
  std::shared_ptr<const PlannedJob> job;
};

/// Cancel a job that was started, queued or running, and answer with job_finished().
struct CancelJob {
  RunKey run = 0;
  JobKey key = 0;
  std::string reason;
};

/// A job has ended with no runner: it was skipped, was cancelled while it waited, or has a key that failed to evaluate.
struct JobNotRun {
  RunKey run = 0;
  JobKey key = 0;
  std::string id;
  std::string display_name;
  Conclusion conclusion = Conclusion::skipped;
  std::string reason;
};

/// A run or a job waits for a concurrency group. For showing; it needs no answer.
struct Waiting {
  RunKey run = 0;
  std::string reason;
};

/// The last action of a run, which the planner then forgets. Never `skipped`.
struct RunFinished {
  RunKey run = 0;
  Conclusion conclusion = Conclusion::success;
};

using PlannerAction = std::variant<StartJob, CancelJob, JobNotRun, Waiting, RunFinished>;

struct SubmittedRun {
  RunKey run = 0;
  /// Its `run-name`, else the workflow's name.
  std::string name;
  std::string event;
};

/// Decides what GitHub's service decides, for all runs of one hub, with no I/O and no clock.
/// After each call, carry out what take_actions() returns: an event of one run may start or cancel jobs of another.
class Planner {
 public:
  Planner();
  ~Planner();

  /// Throws UsageError, and changes nothing, if the request does not fit the workflow or a called one is not at hand.
  SubmittedRun submit(RunRequest request);
  /// Also for a job that timed out, was lost or never found a runner. A key that is not running is ignored.
  void job_finished(JobKey key, Conclusion conclusion, const StringMap& outputs = {});
  /// Jobs whose `if` still holds, as with `always()`, go on or start, unless `force` is set.
  void cancel_run(RunKey run, bool force = false);

  /// The actions decided since the last call, in order.
  std::vector<PlannerAction> take_actions();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace harrier::planner
