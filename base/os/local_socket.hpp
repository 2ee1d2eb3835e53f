#pragma once

#include <optional>
#include <string>

#include "base/os/async_fd.hpp"

// Unix sockets, or named pipes on Windows. A path may be of any length, though a socket address holds only 107 bytes.
namespace harrier {

/// Replaces whatever is at `path` with a listening socket that only its owner can reach.
Fd listen_locally(const fs::path& path);
/// No descriptor if nothing listens there.
Fd connect_locally(const fs::path& path);
Task<Fd> accept_connection(AsyncFd* listener);

/// Two connected sockets; with `keep_bounds`, each read gets one message.
std::pair<Fd, Fd> make_socket_pair(bool keep_bounds = false);

/// Messages of one line each, over a stream.
class LineChannel {
 public:
  LineChannel(const Loop& loop, Fd fd) : fd_(loop, std::move(fd)) {}
  /// Nothing once the peer has closed.
  Task<std::optional<std::string>> receive();
  Task<> send(std::string line) { return fd_.write(std::move(line) + '\n'); }

 private:
  AsyncFd fd_;
  std::string pending_;
};

}  // namespace harrier
