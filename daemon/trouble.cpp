#include "daemon/trouble.hpp"

namespace harrier::daemon {

using namespace std::chrono_literals;

Trouble judge_failure(const protocol::ServiceError& error, std::string_view runner_version,
                      protocol::Backoff& backoff) {
  using Kind = protocol::ServiceError::Kind;
  const std::string cause = error.what();
  const Duration soon = backoff.next_wait(error.retry_after);
  // GitHub has refused good runners by mistake, so nothing is final; but a refusal is not worth asking often.
  const Duration slowly = random_between(5min, 10min);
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
                      "github.runner_version or --runner-version to the newest release of actions/runner",
                      runner_version, cause),
          slowly};
    case Kind::runner_gone:
      return {RunnerState::removed,
              cause + "; the server no longer knows this runner: run `harrier register --replace`", slowly, true};
    case Kind::unauthorized:
    case Kind::not_found:
    case Kind::rejected: break;
  }
  return {RunnerState::refused, cause + "; if this lasts, run `harrier register --replace`", soon, true};
}

}  // namespace harrier::daemon
