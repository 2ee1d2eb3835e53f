#include "base/os/async_fd.hpp"

#include <boost/asio/signal_set.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "base/error.hpp"
#include "base/os/sockets.hpp"

namespace harrier {
namespace asio = boost::asio;

Task<std::size_t> AsyncFd::read(std::span<char> buffer) {
  for (;;) {
    // Waiting first keeps a source that is never empty from starving the other tasks.
    co_await readable();
    const std::optional<std::size_t> got = try_read(buffer);
    if (got) co_return *got;
  }
}

Task<> relay(AsyncFd* from, AsyncFd* to) {
  std::string piece(256 << 10, '\0');
  try {
    for (;;) {
      const std::size_t size = co_await from->read(piece);
      if (size == 0) break;
      std::string bytes = piece.substr(0, size);
      co_await to->write(std::move(bytes));
    }
  } catch (const Error&) {
    // Either side hanging up is how a relay ends.
  }
  stop_sending(to->get());
}

struct Signals::Set : asio::signal_set {
  using basic_signal_set::basic_signal_set;
};

Signals::Signals(const Loop& loop, std::initializer_list<int> numbers) : set_(std::make_unique<Set>(loop)) {
  for (const int number : numbers) set_->add(number);
}

Signals::~Signals() = default;

Task<> Signals::wait() {
  Task<int> waiting = set_->async_wait(asio::use_awaitable);
  co_await std::move(waiting);
}

}  // namespace harrier
