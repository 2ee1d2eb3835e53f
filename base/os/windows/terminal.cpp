#include "base/os/terminal.hpp"

#include <array>
#include <atomic>

#include "base/os/windows/win32.hpp"

namespace harrier {
namespace {

std::atomic<HANDLE> event_source = nullptr;

}  // namespace

std::optional<TerminalSize> terminal_size() {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (!::GetConsoleScreenBufferInfo(handle_of(standard_output), &screen)) return std::nullopt;
  return TerminalSize{screen.srWindow.Right - screen.srWindow.Left + 1,
                      screen.srWindow.Bottom - screen.srWindow.Top + 1};
}

bool input_is_terminal() {
  DWORD mode = 0;
  return ::GetConsoleMode(handle_of(0), &mode);
}

bool errors_go_to_journal() {
  return false;
}

void use_event_log() {
  event_source = ::RegisterEventSourceW(nullptr, L"Harrier");
}

bool write_to_event_log(LogLevel level, std::string_view line) {
  // The message in packaging/windows that is only its one text, and the most that an event takes.
  constexpr DWORD plain_message = 1;
  constexpr std::size_t longest = 31'000;
  constexpr std::array<WORD, 4> kinds{EVENTLOG_INFORMATION_TYPE, EVENTLOG_INFORMATION_TYPE, EVENTLOG_WARNING_TYPE,
                                      EVENTLOG_ERROR_TYPE};
  if (event_source == nullptr) return false;
  const std::wstring text = widen(line.substr(0, longest));
  const wchar_t* texts = text.c_str();
  return ::ReportEventW(event_source, kinds.at(static_cast<std::size_t>(level)), 0, plain_message, nullptr, 1, 0,
                        &texts, nullptr);
}

}  // namespace harrier
