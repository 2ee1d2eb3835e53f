#include "base/os/async_fd.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "base/error.hpp"
#include "base/os/sockets.hpp"

namespace harrier {
namespace asio = boost::asio;

struct AsyncFd::Descriptor : asio::posix::stream_descriptor {
  using basic_stream_descriptor::basic_stream_descriptor;
};

AsyncFd::AsyncFd(const Loop& loop, Fd fd) : descriptor_(std::make_unique<Descriptor>(loop, fd.get())) {
  const int owned = fd.release();
  ::fcntl(owned, F_SETFL, ::fcntl(owned, F_GETFL) | O_NONBLOCK);
}

AsyncFd::AsyncFd(AsyncFd&&) noexcept = default;
AsyncFd& AsyncFd::operator=(AsyncFd&&) noexcept = default;

AsyncFd::~AsyncFd() {
  // release() takes it out of epoll, which close() does not while a forked child still has a copy.
  if (descriptor_) ::close(descriptor_->release());
}

int AsyncFd::get() const {
  return descriptor_->native_handle();
}

Task<> AsyncFd::readable() {
  return descriptor_->async_wait(Descriptor::wait_read, asio::use_awaitable);
}

Task<> AsyncFd::writable() {
  return descriptor_->async_wait(Descriptor::wait_write, asio::use_awaitable);
}

std::optional<std::size_t> AsyncFd::try_read(std::span<char> buffer) {
  const ssize_t got = ::read(get(), buffer.data(), buffer.size());
  if (got >= 0) return got;
  if (errno == ECONNRESET) return 0;
  if (errno != EAGAIN && errno != EINTR) throw_errno("read from a pipe or socket");
  return std::nullopt;
}

Task<std::size_t> AsyncFd::read(std::span<char> buffer) {
  for (;;) {
    // Waiting first keeps a source that is never empty from starving the other tasks.
    co_await readable();
    const std::optional<std::size_t> got = try_read(buffer);
    if (got) co_return *got;
  }
}

Task<> AsyncFd::write(std::string bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t written = ::write(get(), &bytes[done], bytes.size() - done);
    if (written >= 0) {
      done += written;
    } else if (errno == EAGAIN || errno == EINTR) {
      co_await writable();
    } else {
      throw_errno("write to a pipe or socket");
    }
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

ReloadSignal::ReloadSignal(const Loop& loop) : Signals(loop, {SIGHUP}) {}

Task<> Signals::wait() {
  Task<int> waiting = set_->async_wait(asio::use_awaitable);
  co_await std::move(waiting);
}

}  // namespace harrier
