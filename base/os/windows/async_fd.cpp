#include "base/os/async_fd.hpp"

#include "base/os/descriptors.hpp"
#include "base/os/windows/pipes.hpp"

namespace harrier {

struct AsyncFd::Descriptor {
  Fd fd;
};

AsyncFd::AsyncFd(const Loop&, Fd fd) : descriptor_(std::make_unique<Descriptor>(std::move(fd))) {}
AsyncFd::AsyncFd(AsyncFd&&) noexcept = default;
AsyncFd& AsyncFd::operator=(AsyncFd&&) noexcept = default;
AsyncFd::~AsyncFd() = default;

int AsyncFd::get() const {
  return descriptor_->fd.get();
}

Task<> AsyncFd::readable() {
  char none = 0;
  PipeTransfer transfer(handle_of(get()));
  transfer.read({&none, 0});
  co_await transfer.wait();
}

std::optional<std::size_t> AsyncFd::try_read(std::span<char> buffer) {
  DWORD waiting = 0;
  if (!::PeekNamedPipe(handle_of(get()), nullptr, 0, nullptr, &waiting, nullptr)) return 0;
  if (waiting == 0) return std::nullopt;
  return read_some(get(), buffer);
}

Task<> AsyncFd::write(std::string bytes) {
  for (std::string_view rest = bytes; !rest.empty();) {
    PipeTransfer transfer(handle_of(get()));
    transfer.write(rest);
    co_await transfer.wait();
    rest.remove_prefix(transfer.finish_write());
  }
}

// There is no such signal; `harrier reload` does the same.
ReloadSignal::ReloadSignal(const Loop& loop) : Signals(loop, {}) {}

}  // namespace harrier
