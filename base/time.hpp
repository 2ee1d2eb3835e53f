#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace harrier {

using Duration = std::chrono::milliseconds;
using SteadyClock = std::chrono::steady_clock;
using WallClock = std::chrono::system_clock;
using WallTime = WallClock::time_point;

/// ISO 8601 in UTC, as in 2026-01-02T03:04:05.678Z, with 0 to 9 digits of fraction.
std::string format_time(WallTime time, int fraction_digits = 3);
/// ISO 8601 with any fraction; no zone means UTC. Nothing for other text, or for a year outside 1970 to 2200.
std::optional<WallTime> parse_time(std::string_view text);
/// .NET's `[d.]hh:mm:ss[.f]`.
std::optional<Duration> parse_timespan(std::string_view text);
/// For people: "850ms", "12.3s", "4m05s", "2h03m".
std::string format_duration(Duration duration);

std::int64_t unix_seconds(WallTime time = WallClock::now());
std::int64_t unix_milliseconds(WallTime time = WallClock::now());
Duration elapsed_since(SteadyClock::time_point start);
/// Spreads retries, so that a fleet does not return all at once.
Duration random_between(Duration low, Duration high);

}  // namespace harrier
