#pragma once

#include <optional>

// Where this process's own output goes.
namespace harrier {

inline constexpr int standard_output = 1;

/// Zeros for a terminal that does not tell.
struct TerminalSize {
  int columns = 0;
  int rows = 0;
};

/// Nothing unless standard output is a terminal.
std::optional<TerminalSize> terminal_size();

/// Whether standard error is systemd's journal.
bool errors_go_to_journal();

}  // namespace harrier
