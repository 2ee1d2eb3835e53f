#pragma once

#include "base/async/async.hpp"
#include "base/error.hpp"

namespace harrier::worker {

/// Work on a job's files in the midst of an expression or a command. It must not keep the job's lock from being
/// renewed, or a cancellation from arriving.
class LongWork {
 public:
  explicit LongWork(std::function<bool()> is_cancelled = {}) : is_cancelled_(std::move(is_cancelled)) {}

  /// Call it often. Throws Error when the work is to stop.
  void pause() {
    constexpr Duration slice(20);
    constexpr Duration official_limit = std::chrono::seconds(120);
    if (elapsed_since(last_pause_) < slice) return;
    let_others_run();
    last_pause_ = SteadyClock::now();
    if (is_cancelled_ && is_cancelled_()) throw Error("the job was cancelled");
    if (elapsed_since(start_) > official_limit)
      throw Error("hashing did not finish within {}; name fewer or smaller files", format_duration(official_limit));
  }

 private:
  std::function<bool()> is_cancelled_;
  SteadyClock::time_point start_ = SteadyClock::now();
  SteadyClock::time_point last_pause_ = start_;
};

}  // namespace harrier::worker
