#pragma once

#include <optional>

#include "daemon/history/database.hpp"
#include "daemon/history/job_entry.hpp"

namespace harrier::daemon {

/// What is written in one transaction.
struct HistoryBatch {
  std::vector<JobEntry> jobs;
  /// Each list is all that was out at the time beside it.
  std::vector<std::pair<std::int64_t, std::vector<Outage>>> outages;

  bool empty() const { return jobs.empty() && outages.empty(); }
};

/// Creates the database if need be, and drops what is past its bounds. A job that it has already is left as it is.
/// Blocks, and throws Error.
void store_history(const fs::path& file, const HistoryBatch& batch, int most_jobs);
/// False if it has no tables yet. Throws Error if it is a newer Harrier's.
bool has_history_tables(const Database& database, const fs::path& file);

}  // namespace harrier::daemon
