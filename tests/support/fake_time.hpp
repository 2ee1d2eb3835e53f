#pragma once

#include "base/time.hpp"

namespace harrier::testing {

/// While one exists, waiting takes no time: when the event loop has nothing else to do, the process's clocks jump to
/// its next timer. So a test can sleep for a day, and each task that could run before then has run. Work takes no
/// time either, however slow the machine is, but time passes as usual while the loop waits for run_blocking(). A test
/// that waits for ten years is taken to hang, and aborts.
class FakeTime {
 public:
  FakeTime();
  FakeTime(const FakeTime&) = delete;
  ~FakeTime();

  /// Since it was made.
  Duration elapsed() const { return elapsed_since(start_); }

 private:
  SteadyClock::time_point start_ = SteadyClock::now();
};

}  // namespace harrier::testing
