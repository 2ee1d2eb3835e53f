#pragma once

#include <csignal>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/async/async.hpp"
#include "base/os/files.hpp"

namespace harrier {

/// A pipe, socket or pidfd on the event loop. On Windows it takes only a pipe's end that is not meant for a child.
class AsyncFd {
 public:
  /// Makes the descriptor non-blocking.
  AsyncFd(const Loop& loop, Fd fd);
  AsyncFd(AsyncFd&&) noexcept;
  AsyncFd& operator=(AsyncFd&&) noexcept;
  ~AsyncFd();

  int get() const;
  Task<> readable();
  Task<> writable();
  /// Nothing if no byte is there yet; 0 at the end, or when the peer is gone.
  std::optional<std::size_t> try_read(std::span<char> buffer);
  /// 0 at the end.
  Task<std::size_t> read(std::span<char> buffer);
  Task<> write(std::string bytes);

 private:
  struct Descriptor;
  std::unique_ptr<Descriptor> descriptor_;
};

/// Copies from one to the other until `from` ends or `to` is gone, and passes the end on.
Task<> relay(AsyncFd* from, AsyncFd* to);

/// Catches signals while it exists.
class Signals {
 public:
  Signals(const Loop& loop, std::initializer_list<int> numbers);
  ~Signals();

  /// Ends at the next signal, or at once if one came since the last wait.
  Task<> wait();

 private:
  struct Set;
  std::unique_ptr<Set> set_;
};

struct StopSignals : Signals {
  explicit StopSignals(const Loop& loop) : Signals(loop, {SIGINT, SIGTERM}) {}
};

/// The operator's request to read the configuration again.
struct ReloadSignal : Signals {
  explicit ReloadSignal(const Loop& loop);
};

}  // namespace harrier
