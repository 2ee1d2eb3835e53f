#include "daemon/runners/runner_failure.hpp"

namespace harrier::daemon {

RunnerFailure judge_failure(const protocol::ServiceError& error, std::string_view runner_version, Backoffs& backoffs) {
  using Kind = protocol::ServiceError::Kind;
  const std::string cause = error.what();
  const Duration soon = backoffs.failures.next_wait(error.retry_after);
  switch (error.kind) {
    case Kind::transient: return {RunnerState::unreachable, cause, soon};
    case Kind::untrusted: return {RunnerState::untrusted_certificate, cause, soon};
    case Kind::wrong_clock: return {RunnerState::wrong_clock, cause, soon};
    case Kind::session_expired: return {RunnerState::connecting, cause, soon, true};
    case Kind::conflict:
      return {RunnerState::session_conflict,
              cause + "; another process is using this registration: stop it, or wait for its session to expire", soon,
              true};
    case Kind::version_refused:
      return {
          RunnerState::version_refused,
          fmt::format("THE SERVER REFUSES RUNNER VERSION {}, so this runner gets no jobs ({}); upgrade Harrier, or set "
                      "github.runner_version to \"latest\" or to the newest release of actions/runner, and run "
                      "`harrier reload`",
                      runner_version, cause),
          backoffs.refusals.next_wait()};
    case Kind::runner_gone:
      return {RunnerState::removed,
              cause + "; the server no longer knows this runner: run `harrier register --replace`",
              backoffs.refusals.next_wait(), true};
    case Kind::unauthorized:
    case Kind::not_found:
    case Kind::rejected: break;
  }
  return {RunnerState::refused, cause + "; if this lasts, run `harrier register --replace`", soon, true};
}

}  // namespace harrier::daemon
