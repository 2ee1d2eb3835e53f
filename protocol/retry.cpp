#include "protocol/retry.hpp"

#include "base/log.hpp"

namespace harrier::protocol {

Duration Backoff::next_wait(Duration asked_for) {
  last_ = std::clamp(last_ * 2, policy_.first_wait, policy_.longest_wait);
  return asked_for + random_between(last_ / 2, last_);
}

std::optional<Duration> Backoff::wait_before_retry(const ServiceError& error, SteadyClock::time_point now) {
  constexpr int most_doubts = 4;
  if (error.is_too_large) return std::nullopt;
  if (!first_failure_) first_failure_ = now;
  const Duration wait = next_wait(error.retry_after);
  const bool is_doubted = policy_.is_doubted != nullptr && policy_.is_doubted(error.kind) && ++doubts_ <= most_doubts;
  if (!(error.may_pass() || is_doubted) || now + wait > *first_failure_ + policy_.patience) return std::nullopt;
  return wait;
}

void Backoff::reset() {
  *this = Backoff(policy_);
}

Task<> retry(RetryPolicy policy, std::function<Task<>()> attempt) {
  for (Backoff backoff(policy);;) {
    std::optional<Duration> wait;
    try {
      co_await attempt();
      co_return;
    } catch (const ServiceError& error) {
      wait = backoff.wait_before_retry(error);
      if (!wait) throw;
      log_debug("{}; trying again in {}", error.what(), format_duration(*wait));
    }
    co_await sleep_for(*wait);
  }
}

}  // namespace harrier::protocol
