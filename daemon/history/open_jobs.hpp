#pragma once

#include <optional>

#include "base/os/files.hpp"
#include "daemon/history/job_entry.hpp"

namespace harrier::daemon {

/// A job that the database does not have yet.
struct OpenJob {
  JobEntry entry;
  fs::path runner_folder;
  /// Whether its supervisor has given no sign of life for a while, as after the job or a reboot.
  bool is_silent = false;
};

/// Two small files for each such job: what the daemon knew, and the supervisor's notes. So a job that ends while no
/// daemon runs, or while the database cannot be written, is still recorded.
class OpenJobs {
 public:
  explicit OpenJobs(fs::path folder) : folder_(std::move(folder)) {}

  fs::path notes_file(const std::string& id) const { return folder_ / (id + ".notes"); }
  bool has(const std::string& id) const { return is_file(entry_file(id)); }
  /// These two throw Error.
  void save(const OpenJob& job) const;
  void remove(const std::string& id) const;

  /// With its notes. What has not ended by then ends at `end`; by default that is now, or when it was last seen alive.
  OpenJob with_notes(OpenJob job, std::int64_t end = 0) const;
  /// Without them. Nothing if it is not there, or damaged.
  std::optional<OpenJob> load(const std::string& id) const;
  std::vector<OpenJob> all_with_notes() const;
  /// Removes the files that belong to no job.
  void remove_strays() const;

 private:
  fs::path entry_file(const std::string& id) const { return folder_ / (id + ".json"); }

  fs::path folder_;
};

}  // namespace harrier::daemon
