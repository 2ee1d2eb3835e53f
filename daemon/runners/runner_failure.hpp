#pragma once

#include <string>

#include "daemon/control/status.hpp"
#include "protocol/retry.hpp"

namespace harrier::daemon {

/// What a runner makes of a failure.
struct RunnerFailure {
  RunnerState state;
  /// The cause and the fix.
  std::string reason;
  /// Until the next attempt.
  Duration wait;
  /// Whether the session may be the cause, so that a new one should be opened.
  bool drop_session = false;
};

/// Both start again when the server takes a poll.
struct Backoffs {
  protocol::Backoff failures{{.first_wait = std::chrono::milliseconds(500), .longest_wait = std::chrono::seconds(30)}};
  /// GitHub has refused good runners by mistake, so nothing is final; but a lasting refusal is not worth asking often.
  protocol::Backoff refusals{{.first_wait = std::chrono::seconds(10), .longest_wait = std::chrono::minutes(10)}};
};

RunnerFailure judge_failure(const protocol::ServiceError& error, std::string_view runner_version, Backoffs& backoffs);

}  // namespace harrier::daemon
