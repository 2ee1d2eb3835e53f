#pragma once

#include <optional>

#include "base/log.hpp"
#include "base/os/files.hpp"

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

bool input_is_terminal();

struct PseudoTerminal {
  /// For whoever types and reads, and for the program that takes it for its terminal.
  Fd users_end;
  Fd programs_end;
};
/// Throws Error.
PseudoTerminal open_pseudo_terminal(TerminalSize size);
/// Joins this process's standard input and output to the user's end of a terminal, until `until` has
/// something to read. Blocks.
void join_terminal(const Fd& users_end, const Fd& until);

/// Whether standard error is systemd's journal.
bool errors_go_to_journal();
/// Takes a line of the log if this process has no standard error to write it to, as a Windows service has not.
bool write_to_event_log(LogLevel level, std::string_view line);

}  // namespace harrier
