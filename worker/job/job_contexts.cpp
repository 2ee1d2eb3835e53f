#include "worker/job/job_contexts.hpp"

#include "base/net/url.hpp"
#include "base/os/host.hpp"
#include "protocol/runner/registration.hpp"

namespace harrier::worker {
namespace {

using workflow::Object;
using workflow::Value;

Object github_context(const JobInputs& job) {
  const auto& [assignment, placement, message, folders] = job;
  Object github{{"token", message.variable("system.github.token")}, {"job", message.variable("system.github.job")}};
  const Value sent = job.context("github");
  for (const auto& [key, value] : sent.object()) github.set(key, value);
  const std::optional<Url> registered_at = Url::parse(assignment.github_url);
  if (sent["server_url"].string().empty() && registered_at &&
      !protocol::GitHubUrl::parse(assignment.github_url).hosted) {
    github.set("server_url", registered_at->origin());
    github.set("api_url", registered_at->origin() + "/api/v3");
    github.set("graphql_url", registered_at->origin() + "/api/graphql");
  }
  if (message.flag("DistributedTask.UseContainerPathForTemplate"))
    github.set("host-workspace", folders.workspace.string());
  github.set("workspace", folders.workspace.string());
  github.set("event_path", folders.event_file.string());
  return github;
}

Value runner_context(const JobInputs& job) {
  Object runner{{"os", platform().name}, {"arch", architecture()}, {"name", job.assignment.runner_name}};
  if (std::string kind = job.message.variable("system.runnerEnvironment"); !kind.empty())
    runner.set("environment", std::move(kind));
  runner.set("tool_cache", job.folders.tool_cache.string());
  runner.set("temp", job.folders.temp.string());
  runner.set("workspace", job.folders.repository_folder.string());
  if (job.debugs_steps()) runner.set("debug", "1");
  return runner;
}

Value secrets_context(const protocol::JobMessage& message) {
  Object secrets;
  for (const auto& [name, variable] : message.variables) {
    if (variable.secret && !iequals(name, "system.accessToken") && !iequals(name, "system.github.token"))
      secrets.set(name, variable.value);
  }
  return secrets;
}

}  // namespace

std::string_view status_name(Conclusion conclusion) {
  switch (conclusion) {
    case Conclusion::succeeded: return "success";
    case Conclusion::canceled: return "cancelled";
    case Conclusion::skipped: return "skipped";
    case Conclusion::failed:
    case Conclusion::abandoned: break;
  }
  return "failure";
}

Conclusion worse_of(Conclusion left, Conclusion right) {
  for (const Conclusion bad : {Conclusion::canceled, Conclusion::failed}) {
    if (left == bad || right == bad) return bad;
  }
  return Conclusion::succeeded;
}

void StepsContext::set(std::string_view id, const Object& members) {
  if (id.empty() || id.starts_with("__")) return;
  Object step = value_[id].is_object() ? value_[id].object() : Object{{"outputs", Object()}};
  for (const auto& [key, value] : members) step.set(key, value);
  value_ = value_.with(id, std::move(step));
}

void StepsContext::set_outputs(std::string_view id, const Object& outputs) {
  if (!outputs.empty()) set(id, {{"outputs", outputs}});
}

void StepsContext::set_result(std::string_view id, Conclusion outcome, Conclusion conclusion) {
  set(id, {{"outcome", status_name(outcome)}, {"conclusion", status_name(conclusion)}});
}

JobContexts::JobContexts(const JobInputs* job, const JobSignals* signals)
    : job_(*job),
      signals_(*signals),
      job_context_(job->context("job")),
      github_(github_context(*job)),
      runner_(runner_context(*job)),
      secrets_(secrets_context(job->message)) {}

Conclusion JobContexts::status() const {
  if (!signals_.failure.empty()) return Conclusion::failed;
  return signals_.cancelled ? Conclusion::canceled : result_;
}

workflow::Scope JobContexts::scope() const {
  workflow::Scope scope{.contexts = job_.message.contexts};
  for (const char* name : {"needs", "strategy", "matrix", "inputs", "vars"}) scope.contexts.try_emplace(name);
  scope.contexts["github"] = github_;
  scope.contexts["job"] = job_context_.with("status", status_name(status()));
  scope.contexts["runner"] = runner_;
  scope.contexts["secrets"] = secrets_;
  scope.contexts["steps"] = steps_.value();
  scope.contexts["env"] = env_;
  return scope;
}

void JobContexts::evaluate_env() {
  for (const workflow::Token& layer : job_.message.env) {
    for (const auto& [name, value] : workflow::evaluate_string_map(layer, scope())) env_.set(name, value);
  }
}

void JobContexts::evaluate_defaults() {
  for (const workflow::Token& layer : job_.message.defaults) {
    if (!layer.has("run")) continue;
    run_defaults_.clear();
    for (const auto& [name, value] : workflow::evaluate_string_map(layer["run"], scope())) run_defaults_[name] = value;
  }
}

void JobContexts::set_containers(Object container, Object services) {
  job_context_ = job_context_.with("container", std::move(container)).with("services", std::move(services));
}

void JobContexts::write_event_file() {
  const fs::path& file = job_.folders.event_file;
  std::error_code missing;
  if (fs::last_write_time(file, missing) == event_written_at_) return;
  make_directories(file.parent_path());
  remove_tree(file);
  write_file(file, workflow::to_json(job_.context("github")["event"]));
  // In the past, so that even a change within the clock's tick shows.
  fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::seconds(2), missing);
  event_written_at_ = fs::last_write_time(file, missing);
}

}  // namespace harrier::worker
