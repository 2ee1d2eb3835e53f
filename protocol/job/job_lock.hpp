#pragma once

#include <functional>
#include <string>

#include "protocol/retry.hpp"

namespace harrier::protocol {

/// Keeps the server from giving a job up.
class JobLock {
 public:
  /// One attempt; returns how long the lock then holds, or throws ServiceError.
  using Renew = std::function<Task<Duration>()>;

  explicit JobLock(Renew renew, RetryPolicy policy = {}) : renew_(std::move(renew)), policy_(policy) {}

  /// Ends only when the job is lost, and says why. A server that cannot be reached does not end it: the job may be
  /// hours of work, and only the server knows whether it still wants the result.
  Task<std::string> keep();
  /// Renews now.
  void check();

  /// Set by the first renewal, which proves that the job is this runner's.
  Event held;

 private:
  Renew renew_;
  RetryPolicy policy_;
  Notifier check_asked_;
};

}  // namespace harrier::protocol
