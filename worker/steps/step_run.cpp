#include "worker/steps/step_run.hpp"

#include <algorithm>
#include <array>

#include "worker/commands/hash_files.hpp"
#include "worker/job/job_containers.hpp"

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

void set_unless_empty(StringMap& environment, const char* name, std::string value) {
  if (!value.empty()) environment[name] = std::move(value);
}

void add_context_variables(const JobState& job, const Object& github, StringMap& environment) {
  for (const char* key : exported_github_keys) {
    const Value* value = github.find(key);
    if (value != nullptr && (value->is_string() || value->is_boolean()))
      environment["GITHUB_" + to_upper(key)] = value->to_string();
  }
  for (const auto& [key, value] : job.runner.object()) environment["RUNNER_" + to_upper(key)] = value.string();
  environment["GITHUB_ACTIONS"] = "true";
}

void add_service_variables(const protocol::JobMessage& message, bool for_action, StringMap& environment) {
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

}  // namespace

StepRun::StepRun(JobState* state, StepNode* step, Stage which, StepLog* step_log, StepRun* outer)
    : job(*state),
      node(step),
      stage(which),
      log(*step_log),
      parent(outer),
      github(outer != nullptr ? outer->github : state->github),
      env(state->env) {
  if (is_in_job_container()) paths = job.containers->paths();
  if (parent != nullptr) {
    github.set("action_path", parent->node->action_folder.string());
    own_env = parent->own_env;
    deadline = parent->deadline;
  } else if (node != nullptr) {
    github.set("action", node->step.context_name);
  }
}

void StepRun::evaluate_env() {
  const auto lay_over_job = [this] {
    Object all = job.env;
    for (const auto& [name, value] : own_env) all.set(name, value);
    env = std::move(all);
  };
  if (!own_env.empty()) lay_over_job();
  if (node == nullptr || node->step.env.is_null()) return;
  for (const auto& [name, value] : workflow::evaluate_string_map(node->step.env, scope())) own_env.set(name, value);
  lay_over_job();
}

workflow::Scope StepRun::scope() const {
  workflow::Scope scope = job.scope();
  Conclusion own_status = job.status();
  scope.contexts["env"] = env;
  scope.contexts["github"] = github;
  if (parent != nullptr) {
    const Conclusion so_far = job.signals.cancelled && !saw_cancellation ? Conclusion::canceled : parent->outcome;
    if (stage == Stage::main) own_status = so_far;
    scope.contexts["github"] = scope.contexts["github"].with("action_status", status_name(so_far));
    scope.contexts["inputs"] = parent->inputs;
    scope.contexts["steps"] = parent->node->inner_steps.value();
  }
  scope.functions["always"] = constant(true);
  scope.functions["success"] = constant(own_status == Conclusion::succeeded);
  scope.functions["failure"] = constant(own_status == Conclusion::failed);
  scope.functions["cancelled"] = constant(job.status() == Conclusion::canceled);
  scope.functions["hashFiles"] = {1, workflow::max_function_arguments,
                                  [workspace = job.folders.workspace](std::span<const Value> arguments) {
                                    std::vector<std::string> patterns;
                                    for (const Value& argument : arguments) patterns.push_back(argument.to_string());
                                    return Value(hash_files(workspace, patterns));
                                  }};
  return scope;
}

bool StepRun::is_in_job_container() const {
  return node != nullptr && job.containers->has_job_container();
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
  StringMap environment = on_host ? job.runner_environment : StringMap();
  if (kind != ProcessKind::hook) {
    for (const auto& [name, value] : env.object()) environment[name] = value.string();
    for (const auto& [name, value] : node->state) environment["STATE_" + name] = value.string();
  }
  for (const auto& [name, value] : extra) environment[name] = value;
  if (on_host) environment["PATH"] = job.search_path(environment["PATH"]);
  add_context_variables(job, github, environment);
  add_service_variables(job.message, kind == ProcessKind::action || kind == ProcessKind::docker_action, environment);
  if (on_host) {
    environment.try_emplace("CI", "true");
  } else {
    for (auto& [name, value] : environment) value = paths.to_container(value);
  }
  return environment;
}

void StepRun::publish_effects() {
  for (const auto& [name, value] : std::exchange(env_changes, {})) job.env.set(name, value);
  for (const std::string& folder : std::exchange(path_changes, {})) job.add_to_path(folder);
  if (node != nullptr && stage == Stage::main) steps_context().set_outputs(node->step.context_name, outputs);
}

void StepRun::publish_result() {
  if (node != nullptr && stage == Stage::main) steps_context().set_result(node->step.context_name, outcome, conclusion);
}

void end_step_header(const StepRun& run) {
  if (run.node != nullptr && !run.env.object().empty()) {
    run.log.write("env:");
    for (const auto& [name, value] : run.env.object()) run.log.write(fmt::format("  {}: {}", name, value.string()));
  }
  run.log.write("##[endgroup]");
}

StringMap hook_environment(const JobState& job) {
  StringMap environment = job.runner_environment;
  add_context_variables(job, job.github, environment);
  return environment;
}

}  // namespace harrier::worker
