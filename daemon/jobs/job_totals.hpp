#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "base/time.hpp"
#include "config/config.hpp"

namespace harrier::daemon {

/// The jobs of one pool that have ended since the daemon started.
struct JobTotals {
  /// In seconds, up to a day-long build.
  static constexpr std::array<double, 9> duration_bounds{10, 60, 300, 900, 1800, 3600, 10800, 21600, 86400};

  void add(const std::string& result, Duration time) {
    ++by_result[result];
    const double seconds = std::chrono::duration<double>(time).count();
    total_seconds += seconds;
    for (std::size_t at = 0; at < within_bound.size(); ++at) within_bound[at] += seconds <= duration_bounds[at] ? 1 : 0;
  }

  void add_warm_starts(const config::WarmStarts& settings, const link::WarmReport& report) {
    if (settings.git_limit != 0) warm["git"].add(report.git);
    if (settings.cache_limit != 0) warm["cache"].add(report.cache);
    if (!settings.images.empty()) warm["image"].add(report.images);
  }

  /// `lost` is a job that the daemon had to fail, for want of a worker.
  std::map<std::string, std::uint64_t> by_result{{"succeeded", 0}, {"failed", 0}, {"canceled", 0}, {"lost", 0}};
  std::array<std::uint64_t, duration_bounds.size()> within_bound{};
  double total_seconds = 0;
  /// By the kind of warm start.
  std::map<std::string, link::WarmCount> warm;
  /// What the daemon has done for the pool's images between jobs.
  std::map<std::string, std::uint64_t> image_work;
};

using TotalsByPool = std::map<std::string, JobTotals>;

}  // namespace harrier::daemon
