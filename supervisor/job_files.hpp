#pragma once

#include "link/supervisor.hpp"
#include "link/worker_link.hpp"

namespace harrier::supervisor {

/// Opens it as the job's user, whose it must be: that user may be able to put a link in its place. Throws Error.
Fd pin_work_folder(const link::Assignment& assignment, const std::optional<User>& user);

/// Looks after who owns the files in a job's work folder and caches, which `sudo` and containers change. A marker
/// beside each says whether its files may be another's, so they are given back even after a lost job.
class JobFiles {
 public:
  /// `assignment` must outlive it. Throws Error.
  JobFiles(const link::Assignment* assignment, const std::optional<User>& user);

  /// Before anything starts that may leave files of another owner.
  void expect_changes();
  Task<> give_back();
  /// After a lost job, whose scripts hold its secrets. The daemon does this only in a work folder of its own making.
  Task<> remove_temporary_files();
  Task<> lend(std::vector<std::string> entries, FileOwner owner);

  /// A cache has numbered copies, and a job has the first that no other has. So jobs that run one after the other
  /// always find the same one, and those that run at once never write to one folder, which Bazel does not allow.
  Task<> take_caches();
  std::vector<fs::path> cache_folders() const;
  Task<> return_caches(link::Remarks remarks);

 private:
  struct Copy {
    const link::CacheFolder* cache;
    fs::path folder;
    Fd lock;
  };

  /// Spares what the users of deployed containers have there.
  void give(const fs::path& folder, FileOwner owner) const;
  Copy take_copy(const link::CacheFolder& cache) const;
  /// Returns a line for the log if it was past its limit.
  std::string tidy(const Copy& copy, const std::stop_token& stop) const;

  const link::Assignment& assignment_;
  Fd work_folder_;
  FileOwner owner_;
  fs::path marker_;
  bool are_given_back_;
  std::vector<Copy> copies_;
};

}  // namespace harrier::supervisor
