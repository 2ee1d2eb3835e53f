#include "worker/job/job_state.hpp"

#include "base/net/url.hpp"
#include "base/os/host.hpp"
#include "protocol/runner/registration.hpp"

namespace harrier::worker {
namespace {

using workflow::Object;
using workflow::Value;

Value context_of(const protocol::JobMessage& message, std::string_view name) {
  const auto found = message.contexts.find(name);
  return found == message.contexts.end() ? Value() : found->second;
}

Object github_context(const link::Assignment& assignment, const protocol::JobMessage& message,
                      const JobFolders& folders) {
  Object github{{"token", message.variable("system.github.token")}, {"job", message.variable("system.github.job")}};
  const Value sent = context_of(message, "github");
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

Value runner_context(const JobState& job) {
  Object runner{{"os", "Linux"}, {"arch", architecture()}, {"name", job.assignment.runner_name}};
  if (std::string kind = job.message.variable("system.runnerEnvironment"); !kind.empty())
    runner.set("environment", std::move(kind));
  runner.set("tool_cache", job.folders.tools.string());
  runner.set("temp", job.folders.temp.string());
  runner.set("workspace", job.folders.repository_folder.string());
  if (job.timeline.shows_debug_lines()) runner.set("debug", "1");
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

JobState::JobState(const Services& given, StringMap environment)
    : assignment(*given.assignment),
      message(*given.message),
      masker(*given.masker),
      timeline(*given.timeline),
      executor(*given.executor),
      actions(*given.actions),
      signals(*given.signals),
      folders(assignment.work_folder, message.ticket.repository),
      runner_environment(std::move(environment)),
      engine(assignment.docker, runner_environment, container::engine_marker(assignment.spool_folder)),
      job_context(context_of(message, "job")),
      github(github_context(assignment, message, folders)),
      secrets(secrets_context(message)),
      node(assignment.settings.node, program_path(), runner_environment) {
  runner = runner_context(*this);
}

Conclusion JobState::status() const {
  if (!signals.failure.empty()) return Conclusion::failed;
  return signals.cancelled ? Conclusion::canceled : result;
}

workflow::Scope JobState::scope() const {
  workflow::Scope scope{.contexts = message.contexts};
  for (const char* name : {"needs", "strategy", "matrix", "inputs", "vars"}) scope.contexts.try_emplace(name);
  scope.contexts["github"] = github;
  scope.contexts["job"] = job_context.with("status", status_name(status()));
  scope.contexts["runner"] = runner;
  scope.contexts["secrets"] = secrets;
  scope.contexts["steps"] = steps.value();
  scope.contexts["env"] = env;
  return scope;
}

void JobState::write_event_file() {
  std::error_code missing;
  if (fs::last_write_time(folders.event_file, missing) == event_written_at_) return;
  make_directories(folders.event_file.parent_path());
  remove_tree(folders.event_file);
  write_file(folders.event_file, workflow::to_json(context_of(message, "github")["event"]));
  // In the past, so that even a change within the clock's tick shows.
  fs::last_write_time(folders.event_file, fs::file_time_type::clock::now() - std::chrono::seconds(2), missing);
  event_written_at_ = fs::last_write_time(folders.event_file, missing);
}

void JobState::add_to_path(const std::string& folder) {
  std::erase(added_paths, folder);
  added_paths.insert(added_paths.begin(), folder);
}

std::string JobState::search_path(std::string_view base) const {
  std::string path = join(added_paths, ":");
  if (!path.empty() && !base.empty()) path += ':';
  return path.append(base);
}

}  // namespace harrier::worker
