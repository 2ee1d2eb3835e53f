#include "daemon/on_demand/admission.hpp"

#include <random>

#include "tests/support/harness.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;

/// Eight devices, and pools whose queues never empty.
struct Host {
  explicit Host(const std::vector<int>& sizes) {
    for (const int size : sizes) pools.push_back({.devices = size, .patience = 1000h});
  }

  Admission ask() {
    std::vector<WaitingPool*> waiting;
    for (WaitingPool& pool : pools) waiting.push_back(&pool);
    const Supply supply{8, [this](std::size_t at) { return pools[at].devices <= free; },
                        [](std::size_t, std::size_t) { return true; }};
    return admit(waiting, supply, now);
  }

  std::vector<WaitingPool> pools;
  int free = 8;
  SteadyClock::time_point now;
};

TEST(Admission, TakesTheLargestThatFitsUntilOneIsOutOfPatience) {
  Host host({1, 8, 4});
  host.free = 5;
  EXPECT_EQ(host.ask().next, 2);
  host.pools[1].patience = 1min;
  host.now += 1min;
  const Admission admission = host.ask();
  EXPECT_EQ(admission.next, 3);
  EXPECT_THAT(admission.held_for, ::testing::ElementsAre(1));
}

TEST(Admission, StarvesNoSizeAndKeepsTheDevicesBusy) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 chance(seed);
    Host host({1, 2, 4, 8});
    std::multimap<int, int> ends;
    std::vector<int> last_start(4);
    int busy = 0;
    constexpr int minutes = 5000;
    for (int minute = 0; minute < minutes; ++minute) {
      for (; !ends.empty() && ends.begin()->first == minute; ends.erase(ends.begin()))
        host.free += ends.begin()->second;
      for (std::size_t next = host.ask().next; next < 4; next = host.ask().next) {
        host.free -= host.pools[next].devices;
        ends.emplace(minute + 5 + static_cast<int>(chance() % 11), host.pools[next].devices);
        last_start[next] = minute;
      }
      busy += 8 - host.free;
      for (const int start : last_start) ASSERT_LT(minute - start, 120) << "seed " << seed;
    }
    EXPECT_GT(busy, 0.88 * 8 * minutes) << "seed " << seed;
  }
}

}  // namespace
}  // namespace harrier::daemon
