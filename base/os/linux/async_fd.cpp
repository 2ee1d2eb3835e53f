#include "base/os/async_fd.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "base/error.hpp"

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

ReloadSignal::ReloadSignal(const Loop& loop) : Signals(loop, {SIGHUP}) {}

}  // namespace harrier
