#include "protocol/job/job_lock.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace harrier::protocol {
namespace {

using namespace std::chrono_literals;

constexpr Duration usual_interval = 60s;
constexpr Duration assumed_lock = 10min;
/// After this long past the lock's end, a refusal is believed.
constexpr Duration benefit_of_doubt = 5min;

}  // namespace

void JobLock::check() {
  check_asked_.notify_all();
}

Task<std::string> JobLock::keep() {
  Backoff backoff(policy_);
  for (SteadyClock::time_point expiry = SteadyClock::now();;) {
    Duration wait{};
    try {
      const Duration stated = co_await renew_();
      // A time in the past means that the clocks differ.
      const Duration holds = stated > 0ms ? stated : assumed_lock;
      expiry = SteadyClock::now() + holds;
      wait = std::clamp<Duration>(holds / 3, 200ms, usual_interval);
      backoff.reset();
      held.set();
    } catch (const ServiceError& error) {
      const bool overdue = SteadyClock::now() > expiry + benefit_of_doubt;
      if (error.kind == ServiceError::Kind::not_found || (overdue && (!error.may_pass() || !held.is_set()))) {
        co_return error.what();
      }
      log_debug("{}", error.what());
      wait = std::min(backoff.next_wait(error.retry_after), usual_interval);
    }
    co_await check_asked_.wait_for(wait);
  }
}

}  // namespace harrier::protocol
