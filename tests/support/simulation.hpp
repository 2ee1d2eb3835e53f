#pragma once

#include <boost/asio/io_context.hpp>
#include <memory>

#include "base/async/async.hpp"
#include "tests/support/fake_time.hpp"

namespace harrier::testing {

/// An event loop under fake time that a test moves on by hand, so that the test itself needs no coroutine.
class Simulation {
 public:
  /// A task that has been started.
  struct Run {
    explicit Run(const Loop& loop) : group(loop) {}
    void cancel() { group.cancel(); }

    TaskGroup group;
    bool has_ended = false;
    /// The text of the Error that ended it.
    std::string error;
  };

  Loop loop() { return context_.get_executor(); }
  Run& start(Task<> task);
  void pass(Duration time);
  /// Cancels every task and lets it end. Call it before what they use is destroyed.
  void stop();
  Duration elapsed() const { return time_.elapsed(); }

 private:
  FakeTime time_;
  boost::asio::io_context context_{1};
  std::vector<std::unique_ptr<Run>> runs_;
};

}  // namespace harrier::testing
