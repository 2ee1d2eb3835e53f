#pragma once

#include <cstdint>
#include <stop_token>
#include <string>

#include "base/async/async.hpp"
#include "base/os/files.hpp"
#include "base/text/json_fwd.hpp"

namespace harrier::hub {

/// Reads a JSON file of the hub's; null if there is none. Throws Error for a damaged one, or one of a newer format.
Json read_record(const fs::path& file);
/// Adds the format's version, and writes atomically with mode 600.
void write_record(const fs::path& file, Json record, Durability durability = Durability::process_crash);

/// Waits until this process holds `file`'s lock, which ends with the descriptor.
Task<Fd> lock_file(fs::path file);

/// A file or folder that is removed with this object.
class TemporaryPath {
 public:
  explicit TemporaryPath(fs::path path) : path_(std::move(path)) {}
  TemporaryPath(TemporaryPath&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  TemporaryPath& operator=(TemporaryPath&& other) noexcept;
  ~TemporaryPath();
  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

struct RunNumbers {
  std::int64_t id = 0;
  /// Counts the runs of one workflow.
  std::int64_t number = 0;
};

/// The hub's folder, which several processes may use at once. Each has a scratch folder of its own in it.
class Storage {
 public:
  explicit Storage(const fs::path& folder);

  const fs::path& folder() const { return folder_; }
  fs::path run_folder(std::int64_t run_id) const { return folder_ / "runs" / std::to_string(run_id); }
  /// A new name in the scratch folder.
  TemporaryPath temporary() const;

  /// Numbers a new run of `workflow`, and makes its folder.
  Task<RunNumbers> new_run(std::string workflow) const;
  /// Removes old runs, and the scratch folders of processes that were killed. It blocks.
  void prune(const std::stop_token& stop) const;

  static constexpr int retention_days = 90;

 private:
  fs::path folder_;
  Fd scratch_lock_;
  TemporaryPath scratch_;
};

}  // namespace harrier::hub
