#include <array>

#include "base/error.hpp"
#include "base/os/local_socket.hpp"

namespace harrier {

Task<std::optional<std::string>> LineChannel::receive() {
  constexpr std::size_t longest_line = 16 << 20;
  std::array<char, 4096> chunk{};
  for (std::size_t searched = 0;;) {
    const std::size_t end = pending_.find('\n', searched);
    if (end != std::string::npos) {
      std::string line = pending_.substr(0, end);
      pending_.erase(0, end + 1);
      co_return line;
    }
    searched = pending_.size();
    if (searched > longest_line) throw Error("a message is longer than the limit of {} bytes", longest_line);
    const std::size_t got = co_await fd_.read(chunk);
    if (got == 0) co_return std::nullopt;
    pending_.append(chunk.data(), got);
  }
}

}  // namespace harrier
