#pragma once

#include <functional>
#include <optional>

#include "daemon/history/database.hpp"
#include "daemon/history/usage.hpp"
#include "daemon/state/state_folder.hpp"

namespace harrier::daemon {

/// What is empty, or zero, lets every job through.
struct JobFilter {
  /// A name or an id.
  std::string device;
  /// OWNER/NAME, in which `*` stands for anything.
  std::string repository;
  std::string pool;
  bool only_failed = false;
  std::int64_t since = 0;
};

/// The history as it stands when this is made, with the jobs that the database lacks so far. It needs no daemon.
/// Every call blocks, and throws Error.
class HistoryReader {
 public:
  explicit HistoryReader(const StateFolder& state);

  /// Those that have ended, the latest first, and without their steps.
  std::vector<JobEntry> jobs(const JobFilter& filter, std::size_t most) const;
  /// Those that still have their runner.
  const std::vector<JobEntry>& unfinished() const { return unfinished_; }
  std::optional<JobEntry> find(const std::string& id) const;
  /// The latest first.
  std::vector<Outage> outages(const JobFilter& filter, std::size_t most) const;
  /// Running jobs count too.
  UsageByName usage(std::string_view grouping, std::int64_t since) const;
  /// Each job that touches the span, the earliest to end first, with no more than its names, times, result and leases.
  void for_each_job(std::int64_t from, std::int64_t to, const std::function<void(const JobEntry&)>& visit) const;

 private:
  JobEntry read_job(std::int64_t seq) const;
  void for_each_stored(std::int64_t from, std::int64_t to, const std::function<void(const JobEntry&)>& visit) const;

  std::vector<JobEntry> open_;
  std::vector<JobEntry> unfinished_;
  /// Absent if nothing has been stored yet.
  std::optional<Database> database_;
};

/// The time that lies as far back as a text such as "7d" says. Throws UsageError.
std::int64_t parse_since(std::string_view text);
/// One of usage_groupings, in any letter case. Throws UsageError.
std::string parse_grouping(std::string_view text);
/// The document of `harrier jobs --json`.
Json history_json(const HistoryReader& history, const JobFilter& filter, std::size_t most);

}  // namespace harrier::daemon
