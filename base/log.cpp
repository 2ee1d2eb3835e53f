#include "base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <cstdlib>
#include <optional>

#include "base/os/terminal.hpp"
#include "base/text/text.hpp"
#include "base/text/unicode.hpp"

namespace harrier {
namespace {

std::atomic<LogLevel> default_level = LogLevel::info;

std::optional<LogLevel> level_from_environment() {
  const char* name = std::getenv("HARRIER_LOG");
  if (name == nullptr) return std::nullopt;
  if (iequals(name, "debug")) return LogLevel::debug;
  if (iequals(name, "info")) return LogLevel::info;
  if (iequals(name, "warning")) return LogLevel::warning;
  if (iequals(name, "error")) return LogLevel::error;
  return std::nullopt;
}

/// The journal keeps the time itself, and reads a line's priority from its start.
bool goes_to_journal() {
  static const bool answer = errors_go_to_journal();
  return answer;
}

spdlog::logger make_logger() {
  spdlog::logger logger("harrier", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  const char* pattern = goes_to_journal() ? "%v" : "%Y-%m-%dT%H:%M:%S.%eZ %l: %v";
  logger.set_formatter(std::make_unique<spdlog::pattern_formatter>(pattern, spdlog::pattern_time_type::utc));
  logger.set_level(spdlog::level::debug);
  return logger;
}

}  // namespace

void set_default_log_level(LogLevel level) {
  default_level = level;
}

LogLevel log_level() {
  static const std::optional<LogLevel> chosen = level_from_environment();
  return chosen.value_or(default_level.load());
}

void write_log(LogLevel level, std::string_view text) {
  if (level < log_level()) return;
  static spdlog::logger logger = make_logger();
  // Job names and servers' messages are quoted here.
  constexpr std::array priorities{"<7>", "<6>", "<4>", "<3>"};
  const std::string line =
      (goes_to_journal() ? priorities.at(static_cast<std::size_t>(level)) : "") + without_control_characters(text);
  if (write_to_event_log(level, line)) return;
  logger.log(static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level)), line);
}

}  // namespace harrier
