#include "base/time.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <random>

namespace harrier {
namespace chrono = std::chrono;
namespace {

chrono::nanoseconds take_fraction(std::string_view& text) {
  if (!text.starts_with('.')) return {};
  std::int64_t nanoseconds = 0;
  text.remove_prefix(1);
  for (std::int64_t scale = 100'000'000; !text.empty() && text[0] >= '0' && text[0] <= '9'; scale /= 10) {
    nanoseconds += (text[0] - '0') * scale;
    text.remove_prefix(1);
  }
  return chrono::nanoseconds(nanoseconds);
}

}  // namespace

std::string format_time(WallTime time, int fraction_digits) {
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss<chrono::nanoseconds> clock(time - day);
  std::string text =
      fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:09}", static_cast<int>(date.year()),
                  static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
                  clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
  text.resize(text.size() - (fraction_digits == 0 ? 10 : 9 - fraction_digits));
  return text += 'Z';
}

std::optional<WallTime> parse_time(std::string_view text) {
  int year = 0, used = 0;
  unsigned month = 0, day = 0, hour = 0, minute = 0, second = 0;
  if (std::sscanf(std::string(text).c_str(), "%4d-%2u-%2uT%2u:%2u:%2u%n", &year, &month, &day, &hour, &minute, &second,
                  &used) != 6) {
    return std::nullopt;
  }
  const chrono::year_month_day date{chrono::year(year), chrono::month(month), chrono::day(day)};
  if (!date.ok() || year < 1970 || year > 2200 || hour > 23 || minute > 59 || second > 60) return std::nullopt;
  text.remove_prefix(used);
  const WallTime time = chrono::sys_days(date) + chrono::hours(hour) + chrono::minutes(minute) +
                        chrono::seconds(second) + take_fraction(text);
  if (text.empty() || text == "Z") return time;
  char sign = 0;
  if (std::sscanf(std::string(text).c_str(), "%c%2u:%2u", &sign, &hour, &minute) != 3 || (sign != '+' && sign != '-')) {
    return std::nullopt;
  }
  const chrono::minutes offset = chrono::hours(hour) + chrono::minutes(minute);
  return sign == '+' ? time - offset : time + offset;
}

std::optional<Duration> parse_timespan(std::string_view text) {
  unsigned days = 0, hours = 0, minutes = 0, seconds = 0;
  int used = 0;
  const std::string copy(text);
  if (std::sscanf(copy.c_str(), "%4u.%2u:%2u:%2u%n", &days, &hours, &minutes, &seconds, &used) != 4) {
    days = 0;
    if (std::sscanf(copy.c_str(), "%2u:%2u:%2u%n", &hours, &minutes, &seconds, &used) != 3) return std::nullopt;
  }
  text.remove_prefix(used);
  const auto fraction = chrono::duration_cast<Duration>(take_fraction(text));
  if (!text.empty() || copy.find('-') != std::string::npos) return std::nullopt;
  return chrono::days(days) + chrono::hours(hours) + chrono::minutes(minutes) + chrono::seconds(seconds) + fraction;
}

std::string format_duration(Duration duration) {
  const std::int64_t seconds = duration.count() / 1000;
  if (seconds < 1) return fmt::format("{}ms", duration.count());
  if (seconds < 60) return fmt::format("{}.{}s", seconds, duration.count() % 1000 / 100);
  if (seconds < 3600) return fmt::format("{}m{:02}s", seconds / 60, seconds % 60);
  return fmt::format("{}h{:02}m", seconds / 3600, seconds % 3600 / 60);
}

std::int64_t unix_seconds(WallTime time) {
  return chrono::floor<chrono::seconds>(time.time_since_epoch()).count();
}

std::int64_t unix_milliseconds(WallTime time) {
  return std::chrono::floor<Duration>(time.time_since_epoch()).count();
}

Duration elapsed_since(SteadyClock::time_point start) {
  return chrono::duration_cast<Duration>(SteadyClock::now() - start);
}

Duration random_between(Duration low, Duration high) {
  thread_local std::minstd_rand engine{std::random_device()()};
  return Duration(std::uniform_int_distribution<Duration::rep>(low.count(), high.count())(engine));
}

}  // namespace harrier
