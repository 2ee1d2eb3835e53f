#pragma once

#include <string>

#include "daemon/status.hpp"
#include "protocol/retry.hpp"

namespace harrier::daemon {

/// What a runner makes of a failure.
struct Trouble {
  RunnerState state;
  /// The cause and the fix.
  std::string reason;
  /// Until the next attempt.
  Duration wait;
  /// Whether the session may be the cause, so that a new one should be opened.
  bool drop_session = false;
};

Trouble judge_failure(const protocol::ServiceError& error, std::string_view runner_version, protocol::Backoff& backoff);

}  // namespace harrier::daemon
