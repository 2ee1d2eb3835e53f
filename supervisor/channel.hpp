#pragma once

#include "base/os/messages.hpp"
#include "link/supervisor.hpp"

namespace harrier::supervisor {

/// The worker's end of what supervisor/wire.hpp describes. A refusal is thrown as an Error.
class Channel {
 public:
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}

  Message await_greeting() const;
  /// For what is answered at once. It blocks, and any thread may call it.
  Message ask(Message request) const;
  Message ask(std::initializer_list<std::string> words) const { return ask(Message{words}); }
  Task<Message> ask_and_wait(Message request, link::Remarks remarks = {}) const;
  void close() { socket_.close(); }

 private:
  /// Returns the socket for the replies.
  Fd send(Message request) const;

  Fd socket_;
};

}  // namespace harrier::supervisor
