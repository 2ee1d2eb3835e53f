#pragma once

#include <fmt/core.h>

#include <string_view>

// Harrier's own diagnostics, on standard error. Job output never comes through here.
namespace harrier {

enum class LogLevel { debug, info, warning, error };

/// Sets the least level that is written, unless HARRIER_LOG names one. It starts as `info`.
void set_default_log_level(LogLevel level);
LogLevel log_level();
void write_log(LogLevel level, std::string_view text);

template <typename... Args>
void log_debug(fmt::format_string<Args...> format, Args&&... args) {
  if (log_level() == LogLevel::debug) write_log(LogLevel::debug, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void log_info(fmt::format_string<Args...> format, Args&&... args) {
  write_log(LogLevel::info, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void log_warning(fmt::format_string<Args...> format, Args&&... args) {
  write_log(LogLevel::warning, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void log_error(fmt::format_string<Args...> format, Args&&... args) {
  write_log(LogLevel::error, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace harrier
