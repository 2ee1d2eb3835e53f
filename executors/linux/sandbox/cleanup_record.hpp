#pragma once

#include <string>
#include <vector>

#include "base/async/async.hpp"
#include "base/os/files.hpp"

namespace harrier::executors {

/// How the name of each cgroup and folder of a job starts. Nothing else is ever cleared.
inline constexpr std::string_view job_name_prefix = "harrier-job-";

/// A new name that starts so.
std::string make_job_name();

/// What a job has, or may have, on the host. Its supervisor records this first and holds a lock on the record, so that
/// the daemon can clear what a lost job leaves.
struct CleanupRecord {
  /// Tells the jobs of one runner from the others'.
  std::string owner;
  std::vector<fs::path> cgroups;
  std::vector<fs::path> folders;
  /// The operator lets its processes stay, so the rest is cleared only once they have ended by themselves.
  bool spared = false;
};

/// Returns the lock. Throws Error.
Fd write_cleanup_record(const fs::path& record, const CleanupRecord& leftovers);

/// In these cgroups and below them.
std::vector<pid_t> processes_in(const std::vector<fs::path>& cgroups);

/// Kills them, waits up to `patience` for their end, and removes the cgroups. False if some are left. Throws Error.
Task<bool> end_processes_in(std::vector<fs::path> cgroups, Duration patience);

/// Kills the processes, waits up to `patience` for their end, and removes the cgroups, the folders and the record.
/// False if processes are left; the record then stays for a later try. Throws Error.
Task<bool> clean_up_job(fs::path record, CleanupRecord leftovers, Duration patience);

}  // namespace harrier::executors
