#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "protocol/job_ticket.hpp"
#include "protocol/registration.hpp"
#include "protocol/session.hpp"

// docs/state.md describes these files.
namespace harrier::daemon {

struct StoredRunner {
  protocol::Registration registration;
  /// Empty for a runner that was registered by hand.
  std::string pool;
  std::string ca_pem;
  /// As given at registration; empty if none was.
  std::string runner_version;
};

/// A job that a worker was given, and has not yet reported.
struct JobRecord {
  protocol::JobTicket ticket;
  WallTime started_at;
  int worker_pid = 0;
};

/// One runner's private files. Loading a damaged one throws an Error that names it.
class RunnerFolder {
 public:
  explicit RunnerFolder(fs::path path) : path_(std::move(path)) {}

  const fs::path& path() const { return path_; }
  fs::path job_record_file() const { return path_ / "job.json"; }
  fs::path worker_socket() const { return path_ / "worker.sock"; }
  fs::path worker_log() const { return path_ / "worker.log"; }

  void create() const;
  std::optional<StoredRunner> load_runner() const;
  void save_runner(const StoredRunner& runner) const;
  std::optional<protocol::SessionHandle> load_session() const;
  void save_session(const protocol::SessionHandle& session) const;
  void forget_session() const;
  std::optional<JobRecord> load_job() const;
  void save_job(const JobRecord& job) const;

 private:
  fs::path path_;
};

class StateFolder {
 public:
  explicit StateFolder(const fs::path& path);
  /// /var/lib/harrier for root, else harrier under XDG_STATE_HOME or ~/.local/state.
  static fs::path default_path();

  const fs::path& path() const { return path_; }
  fs::path control_socket() const { return path_ / "control.sock"; }
  fs::path daemon_lock() const { return path_ / "daemon.lock"; }
  fs::path action_store() const { return path_ / "actions"; }
  fs::path work_folder(std::string_view runner_name) const;
  RunnerFolder runner(std::string_view name) const;
  /// Those that have a registration, sorted.
  std::vector<RunnerFolder> runners() const;

 private:
  fs::path path_;
};

}  // namespace harrier::daemon
