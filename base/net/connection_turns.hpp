#pragma once

#include <list>

#include "base/async/async.hpp"

namespace harrier {

/// Saves handshakes with one server. While all its connections are in use, a request waits for one of them, but no
/// longer than it would take to open another.
class ConnectionTurns {
 public:
  struct HandOn {
    void operator()(ConnectionTurns* turns) const;
  };
  /// For one request. Its connection goes to the next in line when it is destroyed.
  using Turn = std::unique_ptr<ConnectionTurns, HandOn>;

  Task<Turn> take();
  void note_handshake(Duration took) { handshake_ = took; }

 private:
  struct Waiter {
    Turn turn;
    Event served;
  };

  int idle_ = 0;
  bool has_begun_ = false;
  /// A guess, until one has been timed.
  Duration handshake_{25};
  std::list<std::weak_ptr<Waiter>> line_;
};

}  // namespace harrier
