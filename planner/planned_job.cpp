#include "planner/planned_job.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text/unicode.hpp"
#include "planner/invocation.hpp"
#include "workflow/scheduling.hpp"

namespace harrier::planner {
namespace {

using workflow::Job;
using workflow::Scope;
using workflow::Token;

constexpr std::size_t max_name_length = 100;
/// GitHub ends a job on a self-hosted runner after five days.
constexpr double max_minutes = 5 * 24 * 60;

std::string written_name(const Job& job) {
  const std::string name = display_text(job.name);
  return name.empty() ? job.id : name;
}

std::string shortened(const std::string& name) {
  if (utf16_prefix(name, max_name_length).size() == name.size()) return name;
  return fmt::format("{}...", utf16_prefix(name, max_name_length - 3));
}

double evaluate_minutes(const Token& token, const Scope& scope, double fallback) {
  const double minutes = std::trunc(evaluate_number(token, scope, fallback));
  return minutes >= 1 ? std::min(minutes, max_minutes) : fallback;
}

/// The runner lets a later `run` replace an earlier one whole, so keys that the job leaves alone are copied into it.
std::vector<Token> merged_defaults(const Token& of_workflow, const Token& of_job) {
  const Token& job_run = of_job["run"];
  if (job_run.is_null()) return of_workflow.has("run") ? std::vector{of_workflow} : std::vector<Token>();
  const auto has_literal_key = [](const auto& entry) { return entry.first.is_string(); };
  if (!job_run.is_mapping() || !std::ranges::all_of(job_run.entries(), has_literal_key)) return {of_job};
  Token::Entries merged = job_run.entries();
  for (const auto& entry : of_workflow["run"].entries()) {
    if (!job_run.has(entry.first.text())) merged.push_back(entry);
  }
  return {Token::mapping({{Token::literal("run"), Token::mapping(std::move(merged), job_run.position())}},
                         of_job.position())};
}

workflow::Value job_context(const Invocation& invocation) {
  const LoadedWorkflow& loaded = *invocation.workflow;
  const bool is_own = loaded.location.repository.empty();
  const std::string& repository = is_own ? invocation.github["repository"].string() : loaded.location.repository;
  const std::string& ref = is_own ? invocation.github["ref"].string() : loaded.location.ref;
  // With no commit known, the ref is what lets a `$/` action be found beside the workflow.
  const std::string& sha = is_own ? invocation.github["sha"].string() : loaded.sha.empty() ? ref : loaded.sha;
  return workflow::Object{{"workflow_ref", fmt::format("{}/{}@{}", repository, loaded.location.path, ref)},
                          {"workflow_sha", sha},
                          {"workflow_repository", repository},
                          {"workflow_file_path", loaded.location.path}};
}

}  // namespace

std::string_view conclusion_name(Conclusion conclusion) {
  static constexpr std::string_view names[] = {"success", "failure", "cancelled", "skipped"};
  return names[static_cast<std::size_t>(conclusion)];
}

JobVariant variant_of(const Invocation& invocation, const Job& job, Scope scope, const workflow::Strategy& strategy,
                      std::size_t index) {
  const workflow::Combination& combination = strategy.combinations[index];
  scope.contexts["strategy"] = strategy.context(index);
  scope.contexts["matrix"] = combination.matrix;
  std::string name = written_name(job);
  if (!combination.summary.empty()) name = shortened(fmt::format("{} ({})", name, combination.summary));
  return {std::move(scope), invocation.name_prefix + name,
          combination.matrix.is_null() ? "__default" : fmt::format("_{}", index + 1)};
}

void name_variant(JobVariant& variant, const Invocation& invocation, const Job& job) {
  if (!job.name.is_expression()) return;
  const std::string name = display_text(Token::literal(evaluate_string(job.name, variant.scope)));
  variant.display_name = invocation.name_prefix + (name.empty() ? job.id : shortened(name));
}

std::string unexpanded_name(const Invocation& invocation, const Job& job, const Scope& scope) {
  JobVariant variant{scope, invocation.name_prefix + written_name(job)};
  try {
    name_variant(variant, invocation, job);
  } catch (const workflow::TemplateError&) {
    // It names the matrix, say, and so shows as it is written.
  }
  return variant.display_name;
}

PlannedJob plan_job(const Invocation& invocation, const Job& job, const JobVariant& variant) {
  const Scope& scope = variant.scope;
  const workflow::Workflow& definition = invocation.definition();
  workflow::RunsOn runs_on = evaluate_runs_on(job.runs_on, scope);
  PlannedJob planned{
      .id = job.id,
      .display_name = variant.display_name,
      .job_name = variant.job_name,
      .labels = std::move(runs_on.labels),
      .runner_group = std::move(runs_on.group),
      .continue_on_error = evaluate_boolean(job.continue_on_error, scope),
      .defaults = merged_defaults(definition.defaults, job.defaults),
      .container = job.container,
      .services = job.services,
      .outputs = job.outputs,
      .snapshot = job.snapshot,
      .steps = job.steps,
      .file_table = {invocation.workflow->location.name()},
      .permissions = permissions_for_runner(invocation.permissions_of(job).value_or(workflow::default_permissions())),
      .secrets = invocation.secrets};
  planned.timeout_minutes = evaluate_minutes(job.timeout_minutes, scope, planned.timeout_minutes);
  planned.cancel_timeout_minutes = evaluate_minutes(job.cancel_timeout_minutes, scope, planned.cancel_timeout_minutes);
  for (const auto& [name, context] : scope.contexts) planned.contexts.set(name, context);
  planned.contexts.set("job", job_context(invocation));
  for (const Token& env : {definition.env, job.env}) {
    if (!env.is_null()) planned.env.push_back(env);
  }
  if (auto environment = evaluate_environment(job.environment, scope)) {
    planned.environment = DeploymentEnvironment{std::move(environment->name), std::move(environment->url)};
  }
  return planned;
}

}  // namespace harrier::planner
