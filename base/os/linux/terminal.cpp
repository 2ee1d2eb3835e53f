#include "base/os/terminal.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

namespace harrier {

std::optional<TerminalSize> terminal_size() {
  if (::isatty(standard_output) == 0) return std::nullopt;
  winsize size{};
  if (::ioctl(standard_output, TIOCGWINSZ, &size) != 0) return TerminalSize();
  return TerminalSize{size.ws_col, size.ws_row};
}

bool write_to_event_log(LogLevel, std::string_view) {
  return false;
}

bool errors_go_to_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat errors{};
  return stream != nullptr && ::fstat(STDERR_FILENO, &errors) == 0 &&
         fmt::format("{}:{}", errors.st_dev, errors.st_ino) == stream;
}

}  // namespace harrier
