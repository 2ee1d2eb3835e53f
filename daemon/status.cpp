#include "daemon/status.hpp"

#include "base/json.hpp"
#include "base/version.hpp"

namespace harrier::daemon {
namespace {

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json job_json(const std::optional<JobRecord>& job) {
  if (!job) return {};
  return {{"id", job->ticket.job_id},
          {"name", job->ticket.display_name},
          {"repository", job->ticket.repository},
          {"started_at", format_time(job->started_at)},
          {"worker_pid", job->worker_pid}};
}

}  // namespace

std::string_view state_name(RunnerState state) {
  switch (state) {
    case RunnerState::stopped: return "stopped";
    case RunnerState::unregistered: return "unregistered";
    case RunnerState::connecting: return "connecting";
    case RunnerState::idle: return "idle";
    case RunnerState::busy: return "busy";
    case RunnerState::unreachable: return "unreachable";
    case RunnerState::untrusted_certificate: return "untrusted_certificate";
    case RunnerState::wrong_clock: return "wrong_clock";
    case RunnerState::session_conflict: return "session_conflict";
    case RunnerState::version_refused: return "version_refused";
    case RunnerState::refused: return "refused";
    case RunnerState::removed: return "removed";
    case RunnerState::faulty: break;
  }
  return "faulty";
}

RunnerStatus status_of(const StoredRunner& runner) {
  const protocol::Registration& registration = runner.registration;
  return {.name = registration.name,
          .pool = runner.pool,
          .url = registration.github_url,
          .id = registration.id,
          .labels = registration.labels};
}

std::string status_json(const std::vector<RunnerStatus>& runners, int daemon_pid) {
  Json list = Json::array();
  for (const RunnerStatus& runner : runners) {
    list.push_back({{"name", runner.name},
                    {"pool", text_or_null(runner.pool)},
                    {"url", text_or_null(runner.url)},
                    {"id", runner.id != 0 ? Json(runner.id) : Json()},
                    {"labels", runner.labels},
                    {"state", state_name(runner.state)},
                    {"reason", text_or_null(runner.reason)},
                    {"job", job_json(runner.job)}});
  }
  const Json daemon = daemon_pid != 0 ? Json{{"pid", daemon_pid}, {"version", harrier_version()}} : Json();
  return dump_json({{"daemon", daemon}, {"runners", list}});
}

}  // namespace harrier::daemon
