#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "base/error.hpp"
#include "base/os/terminal.hpp"

namespace harrier {
namespace {

/// Every key goes to the other terminal, which then does the echo and the signals.
class RawInput {
 public:
  RawInput() : is_terminal_(::tcgetattr(STDIN_FILENO, &saved_) == 0) {
    termios raw = saved_;
    ::cfmakeraw(&raw);
    if (is_terminal_) ::tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  }
  RawInput(const RawInput&) = delete;
  ~RawInput() {
    if (is_terminal_) ::tcsetattr(STDIN_FILENO, TCSANOW, &saved_);
  }

 private:
  termios saved_{};
  bool is_terminal_;
};

void set_terminal_size(const Fd& terminal, TerminalSize size) {
  const winsize wanted{static_cast<unsigned short>(size.rows), static_cast<unsigned short>(size.columns), 0, 0};
  ::ioctl(terminal.get(), TIOCSWINSZ, &wanted);
}

/// Empty if there is nothing now, and nothing at the end.
std::optional<std::string> read_from_terminal(int descriptor) {
  std::array<char, 4096> piece{};
  const ssize_t size = ::read(descriptor, piece.data(), piece.size());
  if (size > 0) return std::string(piece.data(), size);
  return size < 0 && (errno == EAGAIN || errno == EINTR) ? std::optional(std::string()) : std::nullopt;
}

}  // namespace

bool input_is_terminal() {
  return ::isatty(STDIN_FILENO) != 0;
}

PseudoTerminal open_pseudo_terminal(TerminalSize size) {
  PseudoTerminal terminal{Fd(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)), Fd()};
  if (terminal.users_end && ::unlockpt(terminal.users_end.get()) == 0)
    terminal.programs_end = Fd(::ioctl(terminal.users_end.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!terminal.programs_end) throw_errno("open a terminal");
  set_terminal_size(terminal.users_end, size);
  return terminal;
}

void join_terminal(const Fd& users_end, const Fd& until) {
  constexpr int look_at_size_ms = 200;
  constexpr int most_last_pieces = 1000;
  const RawInput raw;
  const bool keeps_returns = terminal_size().has_value();
  const auto show = [keeps_returns](std::string text) {
    if (!keeps_returns) std::erase(text, '\r');
    write_all(standard_output, text);
  };
  ::fcntl(users_end.get(), F_SETFL, O_NONBLOCK);
  const bool is_typed = input_is_terminal();
  if (termios modes{}; !is_typed && ::tcgetattr(users_end.get(), &modes) == 0) {
    modes.c_lflag &= ~static_cast<tcflag_t>(ECHO);
    ::tcsetattr(users_end.get(), TCSANOW, &modes);
  }
  std::array<pollfd, 3> events{{{STDIN_FILENO, POLLIN, 0}, {users_end.get(), POLLIN, 0}, {until.get(), POLLIN, 0}}};
  bool has_input = true;
  for (std::string typed; events[2].revents == 0;) {
    events[0].fd = has_input && typed.empty() ? STDIN_FILENO : -1;
    events[1].events = static_cast<short>(typed.empty() ? POLLIN : POLLIN | POLLOUT);
    const int ready = ::poll(events.data(), events.size(), look_at_size_ms);
    if (const std::optional<TerminalSize> size = terminal_size()) set_terminal_size(users_end, *size);
    if (events[0].revents != 0) {
      const std::optional<std::string> keys = read_from_terminal(STDIN_FILENO);
      if (!keys && is_typed) return;
      has_input = keys.has_value();
      typed = keys.value_or("");
    }
    // On a terminal, an end of input holds for one read alone.
    if (!has_input && ready == 0) typed = "\x04";
    if (const ssize_t taken = typed.empty() ? 0 : ::write(users_end.get(), typed.data(), typed.size()); taken > 0)
      typed.erase(0, taken);
    if (events[1].revents == 0) continue;
    const std::optional<std::string> text = read_from_terminal(users_end.get());
    if (!text) events[1].fd = -1;
    show(text.value_or(""));
  }
  // What the program left in the background may write for ever.
  for (int piece = 0; piece < most_last_pieces; ++piece) {
    const std::string text = read_from_terminal(users_end.get()).value_or("");
    if (text.empty()) break;
    show(text);
  }
}

}  // namespace harrier
