#include "daemon/jobs/worker_watch.hpp"

#include "tests/support/harness.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;

/// A day if it is not ended.
Duration time_until_ended(WorkerWatch& watch, bool is_silent, bool is_past_steps = false) {
  Duration time = watch.interval();
  while (time < 24h && watch.look(is_silent, is_past_steps).empty()) time += watch.interval();
  return time;
}

TEST(WorkerWatch, BearsWithSilenceForLongerWhileTheJobIsWanted) {
  WorkerWatch wanted({});
  EXPECT_EQ(time_until_ended(wanted, false), 24h);
  EXPECT_FALSE(wanted.is_in_doubt());
  EXPECT_EQ(time_until_ended(wanted, true), 5min);
  EXPECT_TRUE(wanted.is_in_doubt());

  WorkerWatch cancelled({});
  cancelled.note_cancellation(5min);
  EXPECT_EQ(time_until_ended(cancelled, true), 15s);
}

TEST(WorkerWatch, EndsOneThatOutlivesItsCancellationUnlessItOnlyReports) {
  WorkerWatch watch({.grace = 30s});
  watch.note_cancellation(2min);
  watch.note_cancellation(1h);
  EXPECT_EQ(time_until_ended(watch, false, true), 24h);
  EXPECT_EQ(time_until_ended(watch, false), 2min + 1min + 30s);
}

}  // namespace
}  // namespace harrier::daemon
