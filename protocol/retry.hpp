#pragma once

#include <optional>

#include "protocol/service_error.hpp"

namespace harrier::protocol {

struct RetryPolicy {
  Duration first_wait = std::chrono::milliseconds(500);
  Duration longest_wait = std::chrono::seconds(30);
  /// No new attempt starts later than this after the first failure. Zero means one attempt.
  Duration patience{};
  /// Refusals that GitHub also sends by mistake. They are believed only after a few more attempts.
  bool (*is_doubted)(ServiceError::Kind) = nullptr;
};

/// A token that has just been made is not yet known to every server.
constexpr bool doubt_unauthorized(ServiceError::Kind kind) {
  return kind == ServiceError::Kind::unauthorized;
}

/// Waits that double, each jittered down by up to half.
class Backoff {
 public:
  explicit Backoff(RetryPolicy policy) : policy_(policy) {}
  /// At least `asked_for`, the server's Retry-After.
  Duration next_wait(Duration asked_for = {});
  /// Nothing if the error will not pass or patience has run out.
  std::optional<Duration> wait_before_retry(const ServiceError& error,
                                            SteadyClock::time_point now = SteadyClock::now());
  void reset();

 private:
  RetryPolicy policy_;
  Duration last_{};
  int doubts_ = 0;
  std::optional<SteadyClock::time_point> first_failure_;
};

/// Calls `attempt` until the task that it makes succeeds, or the policy says to throw its ServiceError.
Task<> retry(RetryPolicy policy, std::function<Task<>()> attempt);

}  // namespace harrier::protocol
