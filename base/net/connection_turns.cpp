#include "base/net/connection_turns.hpp"

namespace harrier {

Task<ConnectionTurns::Turn> ConnectionTurns::take() {
  if (idle_ > 0) {
    --idle_;
  } else if (std::exchange(has_begun_, true)) {
    const auto waiter = std::make_shared<Waiter>();
    line_.push_back(waiter);
    co_await waiter->served.wait_for(handshake_);
    if (waiter->turn) co_return std::move(waiter->turn);
  }
  co_return Turn(this);
}

void ConnectionTurns::HandOn::operator()(ConnectionTurns* turns) const {
  while (!turns->line_.empty()) {
    const std::shared_ptr<Waiter> next = turns->line_.front().lock();
    turns->line_.pop_front();
    if (!next) continue;
    next->turn.reset(turns);
    next->served.set();
    return;
  }
  ++turns->idle_;
}

}  // namespace harrier
