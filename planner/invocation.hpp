#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "planner/planner.hpp"
#include "workflow/matrix.hpp"
#include "workflow/workflow.hpp"

namespace harrier::planner {

/// Counting each combination of a matrix, and the jobs of called workflows.
inline constexpr std::size_t max_jobs_per_run = 10'000;

/// One workflow within a run, with what the event or its caller gave it.
struct Invocation {
  std::shared_ptr<const LoadedWorkflow> workflow;
  workflow::Value github;
  workflow::Value inputs;
  workflow::Value vars;
  StringMap secrets;
  std::string github_token;
  /// What its callers granted, if any of them said.
  std::optional<workflow::Permissions> permissions;
  /// "caller / ", or empty at the top.
  std::string name_prefix;

  const workflow::Workflow& definition() const { return *workflow->definition; }
  /// github, inputs and vars.
  workflow::Scope scope() const;
  /// The nearest `permissions` at or above the job.
  const std::optional<workflow::Permissions>& permissions_of(const workflow::Job& job) const;
};

enum class MissingInputs { refuse, leave_empty };

/// Throws UsageError if the event or the inputs do not fit the workflow.
Invocation invoke_from_event(const RunRequest& request, MissingInputs missing_inputs);

/// Gives the value of an input of a called workflow from the token that the caller or the default has for it.
using InputEvaluator =
    std::function<workflow::Value(const workflow::Token&, workflow::Input::Type, const workflow::Scope&)>;
/// The InputEvaluator of a real run. Throws TemplateError.
workflow::Value evaluate_input(const workflow::Token& token, workflow::Input::Type type, const workflow::Scope& scope);

/// One combination of a job's matrix, or the job itself if it has none.
struct JobVariant {
  /// The job's scope, with `strategy` and `matrix`.
  workflow::Scope scope;
  std::string display_name;
  /// "__default", or "_1", "_2" and so on.
  std::string job_name;
};

/// Its display name is the one for a `name` that cannot be evaluated yet; see name_variant().
JobVariant variant_of(const Invocation& invocation, const workflow::Job& job, workflow::Scope scope,
                      const workflow::Strategy& strategy, std::size_t index);
/// Evaluates the job's `name`, if that has an expression. Throws TemplateError.
void name_variant(JobVariant& variant, const Invocation& invocation, const workflow::Job& job);
/// The name of a job that has no variants, or none yet.
std::string unexpanded_name(const Invocation& invocation, const workflow::Job& job, const workflow::Scope& scope);

/// The workflow that `job` calls, which must be at hand, without its secrets. Throws what `evaluate` does.
Invocation invoke_from_job(const Invocation& caller, const workflow::Job& job, const JobVariant& variant,
                           const InputEvaluator& evaluate);
/// The secrets that `job` passes to the workflow that it calls. Throws TemplateError.
StringMap secrets_for_call(const Invocation& caller, const workflow::Job& job, const JobVariant& variant);

/// Throws TemplateError.
PlannedJob plan_job(const Invocation& invocation, const workflow::Job& job, const JobVariant& variant);

}  // namespace harrier::planner
