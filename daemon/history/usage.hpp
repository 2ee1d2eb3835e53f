#pragma once

#include <array>

#include "base/text/text.hpp"
#include "daemon/history/job_entry.hpp"

namespace harrier::daemon {

inline constexpr std::array<std::string_view, 4> usage_groupings{"repository", "workflow", "pool", "device"};
inline constexpr std::int64_t day_in_milliseconds = 86'400'000;

/// In milliseconds.
struct Usage {
  std::int64_t jobs = 0;
  std::int64_t in_jobs = 0;
  std::int64_t leased = 0;
  /// The part of that for which a driver gave the utilisation, and that time weighted by it.
  std::int64_t measured = 0;
  double busy = 0;
};
using UsageByName = IgnoreCaseMap<Usage>;

/// Adds what the job used from `from` until before `to`. The job itself counts in the span in which it ends.
void add_usage(UsageByName& totals, std::string_view grouping, const JobEntry& job, std::int64_t from, std::int64_t to);

/// The rows of `harrier usage --json`, the largest first.
Json usage_json(const UsageByName& totals);
/// From those rows. No cell is taken for a formula.
std::string usage_csv(std::string_view grouping, const Json& rows);

}  // namespace harrier::daemon
