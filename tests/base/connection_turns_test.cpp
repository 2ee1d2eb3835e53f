#include "base/net/connection_turns.hpp"

#include "tests/support/harness.hpp"

namespace harrier {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

Task<> note_turn(ConnectionTurns* turns, int number, std::vector<int>* order) {
  const ConnectionTurns::Turn turn = co_await turns->take();
  order->push_back(number);
}

/// A first request, which is noted as 0 when it ends, keeps the connection while three others come. One gives up.
Task<std::vector<int>> order_with(Duration handshake) {
  const Loop loop = co_await current_loop;
  ConnectionTurns turns;
  std::vector<int> order;
  ConnectionTurns::Turn first = co_await turns.take();
  turns.note_handshake(handshake);
  TaskGroup others(loop);
  others.spawn(note_turn(&turns, 1, &order));
  co_await with_timeout(note_turn(&turns, 2, &order), 20ms);
  others.spawn(note_turn(&turns, 3, &order));
  // Those that need not wait for it end first.
  if (handshake < 1h) co_await others.join();
  co_await yield_now();
  order.push_back(0);
  first.reset();
  co_await others.join();
  co_return order;
}

TEST(ConnectionTurns, GoInOrderToThoseWhoStillWait) {
  EXPECT_THAT(testing::run_task(order_with(1h)), ElementsAre(0, 1, 3));
}

TEST(ConnectionTurns, AreNotAwaitedForLongerThanAHandshake) {
  for (const Duration handshake : {0ms, 1ms}) {
    const std::vector<int> order = testing::run_task(order_with(handshake));
    EXPECT_THAT(order, ::testing::IsSupersetOf({1, 3}));
    EXPECT_EQ(order.back(), 0);
  }
}

}  // namespace
}  // namespace harrier
