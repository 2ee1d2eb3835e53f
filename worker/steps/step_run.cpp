#include "worker/steps/step_run.hpp"

#include <algorithm>
#include <array>

#include "base/text/unicode.hpp"
#include "worker/commands/hash_files.hpp"

namespace harrier::worker {
namespace {

using workflow::Object;
using workflow::Value;

constexpr std::array exported_github_keys{"action",
                                          "action_path",
                                          "action_ref",
                                          "action_repository",
                                          "actor",
                                          "actor_id",
                                          "api_url",
                                          "artifacts",
                                          "artifacts_list",
                                          "base_ref",
                                          "env",
                                          "event_name",
                                          "event_path",
                                          "graphql_url",
                                          "head_ref",
                                          "job",
                                          "output",
                                          "path",
                                          "ref",
                                          "ref_name",
                                          "ref_protected",
                                          "ref_type",
                                          "repository",
                                          "repository_id",
                                          "repository_owner",
                                          "repository_owner_id",
                                          "retention_days",
                                          "run_attempt",
                                          "run_id",
                                          "run_number",
                                          "server_url",
                                          "sha",
                                          "state",
                                          "step_summary",
                                          "triggering_actor",
                                          "workflow",
                                          "workflow_ref",
                                          "workflow_sha",
                                          "workspace"};

void set_unless_empty(Variables& environment, const char* name, std::string value) {
  if (!value.empty()) environment[name] = std::move(value);
}

void add_context_variables(const Object& github, const Value& runner, Variables& environment) {
  for (const char* key : exported_github_keys) {
    const Value* value = github.find(key);
    if (value != nullptr && (value->is_string() || value->is_boolean()))
      environment["GITHUB_" + to_upper(key)] = value->to_string();
  }
  for (const auto& [key, value] : runner.object()) environment["RUNNER_" + to_upper(key)] = value.string();
  environment["GITHUB_ACTIONS"] = "true";
}

void add_service_variables(const protocol::JobMessage& message, bool for_action, Variables& environment) {
  const auto data = [&](const char* name) { return value_or_empty(message.endpoint_data, name); };
  if (!data("GenerateIdTokenUrl").empty()) {
    environment["ACTIONS_ID_TOKEN_REQUEST_URL"] = data("GenerateIdTokenUrl");
    environment["ACTIONS_ID_TOKEN_REQUEST_TOKEN"] = message.ticket.token;
  }
  if (message.flag("actions_set_orchestration_id_env_for_actions")) {
    set_unless_empty(environment, "ACTIONS_ORCHESTRATION_ID", message.variable("system.orchestrationId"));
  }
  if (!for_action) return;
  environment["ACTIONS_RUNTIME_TOKEN"] = message.ticket.token;
  environment["ACTIONS_RUNTIME_URL"] = message.ticket.run_service_url;
  set_unless_empty(environment, "ACTIONS_RUNTIME_URL", data("PipelinesServiceUrl"));
  set_unless_empty(environment, "ACTIONS_CACHE_URL", data("CacheServerUrl"));
  set_unless_empty(environment, "ACTIONS_RESULTS_URL", data("ResultsServiceUrl"));
  set_unless_empty(environment, "ACTIONS_CACHE_MODE", message.variable("actions_cache_mode"));
  if (message.flag("actions_uses_cache_service_v2")) environment["ACTIONS_CACHE_SERVICE_V2"] = "True";
}

workflow::Function constant(bool value) {
  return {.call = [value](std::span<const Value>) { return Value(value); }};
}

workflow::Function hash_files_of(const JobInputs* job, const JobContexts* contexts) {
  return {1, workflow::max_function_arguments, [job, contexts](std::span<const Value> arguments) {
            std::vector<std::string> patterns;
            for (const Value& argument : arguments) patterns.push_back(argument.to_string());
            // Steps that run after a cancellation may hash too.
            LongWork work([contexts, before = contexts->is_cancelled()] { return contexts->is_cancelled() != before; });
            return Value(hash_files(job->folders.workspace, patterns, std::move(work)));
          }};
}

}  // namespace

StepRun::StepRun(const JobInputs* inputs_of_job, const JobContexts* job_contexts, const JobEnvironment* job_environment,
                 const container::PathMap* container_paths, StepNode* step, Stage which, StepLog* step_log)
    : job(*inputs_of_job),
      contexts(*job_contexts),
      environment(*job_environment),
      job_container(container_paths),
      node(step),
      stage(which),
      log(*step_log),
      github(contexts.github()),
      env(contexts.env()) {
  if (is_in_job_container()) paths = *job_container;
  if (node != nullptr) github.set("action", node->step.context_name);
}

StepRun::StepRun(StepRun* outer, StepNode* step)
    : job(outer->job),
      contexts(outer->contexts),
      environment(outer->environment),
      job_container(outer->job_container),
      node(step),
      stage(outer->stage),
      log(outer->log),
      parent(outer),
      github(outer->github),
      env(contexts.env()),
      own_env(outer->own_env),
      deadline(outer->deadline) {
  if (is_in_job_container()) paths = *job_container;
  github.set("action_path", parent->node->action_folder.string());
}

void StepRun::evaluate_env() {
  const auto lay_over_job = [this] {
    Object all = contexts.env();
    for (const auto& [name, value] : own_env) all.set(name, value);
    env = std::move(all);
  };
  if (!own_env.empty()) lay_over_job();
  if (node == nullptr || node->step.env.is_null()) return;
  for (const auto& [name, value] : workflow::evaluate_string_map(node->step.env, scope())) own_env.set(name, value);
  lay_over_job();
}

workflow::Scope StepRun::scope() const {
  workflow::Scope scope = contexts.scope();
  Conclusion own_status = contexts.status();
  scope.contexts["env"] = env;
  scope.contexts["github"] = github;
  if (parent != nullptr) {
    const Conclusion so_far = contexts.is_cancelled() && !saw_cancellation ? Conclusion::canceled : parent->outcome;
    if (stage == Stage::main) own_status = so_far;
    scope.contexts["github"] = scope.contexts["github"].with("action_status", status_name(so_far));
    scope.contexts["inputs"] = parent->inputs;
    scope.contexts["steps"] = parent->node->inner_steps.value();
  }
  scope.functions["always"] = constant(true);
  scope.functions["success"] = constant(own_status == Conclusion::succeeded);
  scope.functions["failure"] = constant(own_status == Conclusion::failed);
  scope.functions["cancelled"] = constant(contexts.status() == Conclusion::canceled);
  scope.functions["hashFiles"] = hash_files_of(&job, &contexts);
  return scope;
}

workflow::Scope StepRun::input_scope() const {
  workflow::Scope seen = scope();
  if (!is_in_job_container() || !job.message.flag("DistributedTask.UseContainerPathForTemplate")) return seen;
  for (const char* name : {"github", "runner"}) {
    Object translated = seen.contexts[name].object();
    for (const auto& [key, value] : seen.contexts[name].object()) {
      if (value.is_string() && key != "host-workspace") translated.set(key, paths.to_container(value.string()));
    }
    seen.contexts[name] = std::move(translated);
  }
  return seen;
}

bool StepRun::condition_holds() const {
  return node == nullptr ? !ends_with_cancellation
                         : workflow::evaluate(workflow::Token::expression(node->condition(stage)), scope()).truthy();
}

StringMap StepRun::process_environment(ProcessKind kind, const workflow::StringPairs& extra) const {
  const bool on_host = kind != ProcessKind::docker_action && !is_in_job_container();
  StringMap all = on_host ? environment.host_variables() : StringMap();
  Variables variables(&all);
  if (kind != ProcessKind::hook) {
    for (const auto& [name, value] : env.object()) variables[name] = value.string();
    for (const auto& [name, value] : node->state) variables["STATE_" + name] = value.string();
  }
  for (const auto& [name, value] : extra) variables[name] = value;
  if (on_host) variables["PATH"] = environment.search_path(variables["PATH"]);
  add_context_variables(github, contexts.runner(), variables);
  add_service_variables(job.message, kind == ProcessKind::action || kind == ProcessKind::docker_action, variables);
  if (on_host) {
    variables.offer("CI", "true");
    environment.make_way_for_docker_context(all);
  } else {
    for (auto& [name, value] : all) value = paths.to_container(value);
  }
  return all;
}

void end_step_header(const StepRun& run) {
  if (run.node != nullptr && !run.env.object().empty()) {
    run.log.write("env:");
    for (const auto& [name, value] : run.env.object()) run.log.write(fmt::format("  {}: {}", name, value.string()));
  }
  run.log.write("##[endgroup]");
}

void write_action_header(const StepRun& run) {
  if (run.stage == Stage::post) return run.log.write("Post job cleanup.");
  run.log.write("##[group]Run " + run.node->reference_text());
  if (!run.inputs.object().empty()) run.log.write("with:");
  for (const auto& [name, value] : run.inputs.object()) {
    if (!value.string().empty()) run.log.write(fmt::format("  {}: {}", name, value.string()));
  }
  end_step_header(run);
}

workflow::StringPairs input_variables(const StepRun& run) {
  workflow::StringPairs variables;
  for (const auto& [name, value] : run.inputs.object())
    variables.emplace_back("INPUT_" + to_upper_unicode(replace_all(name, " ", "_")), value.string());
  return variables;
}

StringMap hook_environment(const JobContexts& contexts, const JobEnvironment& environment) {
  StringMap all = environment.host_variables();
  Variables variables(&all);
  add_context_variables(contexts.github(), contexts.runner(), variables);
  return all;
}

}  // namespace harrier::worker
