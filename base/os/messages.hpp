#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/os/async_fd.hpp"

// Words and open files, between two processes on a socket pair that keeps bounds; on Windows, between two threads. All
// of these throw Error.
namespace harrier {

inline constexpr std::size_t most_files_in_message = 6;
inline constexpr std::size_t longest_message = 256 << 20;

struct Message {
  std::vector<std::string> words;
  std::vector<Fd> files;
};

/// False if the peer is gone. Any thread may send.
bool send_message(int socket, const Message& message);
/// These give nothing once the peer is gone. The first blocks.
std::optional<Message> wait_for_message(int socket);
Task<std::optional<Message>> receive_message(AsyncFd* socket);

}  // namespace harrier
