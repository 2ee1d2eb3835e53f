#pragma once

#include <optional>
#include <string>

#include "protocol/job/job_report.hpp"
#include "worker/job/job_inputs.hpp"
#include "worker/job/job_signals.hpp"

namespace harrier::worker {

using protocol::Conclusion;

/// "success", "failure", "cancelled" or "skipped", as expressions see it.
std::string_view status_name(Conclusion conclusion);
/// Of two results that make one: cancelled is worse than failed, and skipped counts as success.
Conclusion worse_of(Conclusion left, Conclusion right);

/// An empty `env` context, whose names ignore letter case if the system's variables do.
inline workflow::Object no_variables() {
  using Keys = workflow::Object::Keys;
  return workflow::Object(platform().ignores_case ? Keys::ignore_case : Keys::case_sensitive);
}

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

/// What a job's expressions see. One thread runs all steps, so background steps need no locks.
class JobContexts {
 public:
  /// Both must outlive it.
  JobContexts(const JobInputs* job, const JobSignals* signals);

  /// The contexts that do not change from step to step, and `job`, `steps` and `env` as they stand.
  workflow::Scope scope() const;
  /// `job.status`: the steps' results so far, and what came from outside.
  Conclusion status() const;
  /// Also when the job fails for it.
  bool is_cancelled() const { return signals_.cancelled; }
  /// Whether the job's world would stay for `harrier shell`, if it ended now.
  bool is_to_be_held() const {
    return job_.assignment.policy.hold_on_failure != Duration() && !job_.message.ticket.is_legacy &&
           status() == Conclusion::failed && !is_cancelled();
  }
  const workflow::Object& github() const { return github_; }
  const workflow::Value& runner() const { return runner_; }
  /// The workflow's, the job's, and what steps have written to GITHUB_ENV.
  const workflow::Object& env() const { return env_; }
  /// Of `defaults.run`; empty if it is not set.
  std::string run_default(std::string_view key) const { return value_or_empty(run_defaults_, key); }

  /// These two read the job's own settings. They throw TemplateError.
  void evaluate_env();
  void evaluate_defaults();
  void set_env(std::string_view name, const std::string& value) { env_.set(name, value); }
  /// Later steps see what the latest one added to `github`.
  void carry_over_github(workflow::Object github) { github_ = std::move(github); }
  void set_containers(workflow::Object container, workflow::Object services);
  StepsContext& steps() { return steps_; }
  /// The job's result becomes the worse of the two.
  void add_result(Conclusion result) { result_ = worse_of(result_, result); }
  /// Whatever the steps did.
  void fail() { result_ = Conclusion::failed; }

  /// Writes `github.event` to its file, unless that is still as it was written.
  void write_event_file();

 private:
  const JobInputs& job_;
  const JobSignals& signals_;
  /// Without its status.
  workflow::Value job_context_;
  workflow::Object github_;
  workflow::Value runner_;
  workflow::Value secrets_;
  workflow::Object env_ = no_variables();
  StepsContext steps_;
  IgnoreCaseMap<std::string> run_defaults_;
  Conclusion result_ = Conclusion::succeeded;
  std::optional<fs::file_time_type> event_written_at_;
};

}  // namespace harrier::worker
