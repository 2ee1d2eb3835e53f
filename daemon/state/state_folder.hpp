#pragma once

#include <set>

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/files.hpp"
#include "daemon/state/old_setup.hpp"
#include "protocol/job/job_ticket.hpp"
#include "protocol/runner/registration.hpp"
#include "protocol/runner/session.hpp"

// docs/state.md describes these files.
namespace harrier::daemon {

struct StoredRunner {
  protocol::Registration registration;
  /// Empty for a runner that was registered by hand.
  std::string pool;
  std::string ca_pem;
  /// As given at registration; empty if none was.
  std::string runner_version;
  /// As given at registration; empty for the default one.
  std::string group;
  /// How many each job is leased, where no pool of the configuration says so.
  int devices = 0;
  /// Taken over from an official runner, so not the pool's to replace or remove.
  bool imported = false;
  /// Absent too if it was imported before this was kept. Its jobs are then like any other runner's.
  std::optional<OldSetup> old_setup;
};

/// A file of the state folder that cannot be understood.
class DamagedFile : public Error {
 public:
  DamagedFile(fs::path damaged, std::string_view detail)
      : Error("{} is damaged{}", damaged.string(), detail), file(std::move(damaged)) {}
  fs::path file;
};

/// Renames the file that a DamagedFile names, so that it is kept and out of the way. Returns what there is to say.
std::string set_aside_if_damaged(const Error& error);

/// What the operator has drained. Devices have their own marks.
struct Drains {
  bool host = false;
  /// In lower case.
  std::set<std::string> pools;
};

/// A job that a worker was given, and has not yet reported.
struct JobRecord {
  protocol::JobTicket ticket;
  WallTime started_at;
  /// Zero until the worker is started.
  int worker_pid = 0;
  /// Empty if the host keeps none.
  fs::path log_copy;
  /// A worker of an earlier release does not.
  bool answers_pings = false;
};

/// A runner of an on-demand pool.
struct JitRecord {
  std::string name;
  /// The name that its work folder, logs and job user go by.
  std::string slot;
  std::string pool;
  /// Zero until the server has answered.
  std::int64_t id = 0;
  std::string slurm_job;
};

struct ScaleSetRecord {
  std::string pool;
  std::string url;
  std::int64_t id = 0;
  /// Empty once it is closed.
  std::string session;
};

/// An image that the engine lacked until Harrier pulled it, and that Harrier may therefore remove.
struct PulledImage {
  /// As `docker.host`.
  std::string engine;
  std::string pool;
  std::string name;
  std::string id;
  std::uint64_t size = 0;
  /// In milliseconds since 1970.
  std::int64_t used_at = 0;
};

/// One runner's private files. Loading a damaged one throws an Error that names it.
class RunnerFolder {
 public:
  RunnerFolder() = default;
  explicit RunnerFolder(fs::path path) : path_(std::move(path)) {}

  const fs::path& path() const { return path_; }
  fs::path job_record_file() const { return path_ / "job.json"; }
  fs::path worker_socket() const { return path_ / "worker.sock"; }
  fs::path hold_file() const;
  fs::path worker_log() const { return path_ / "worker.log"; }

  void create() const;
  std::optional<StoredRunner> load_runner() const;
  void save_runner(const StoredRunner& runner) const;
  std::optional<protocol::SessionHandle> load_session() const;
  void save_session(const protocol::SessionHandle& session) const;
  void forget_session() const;
  std::optional<JobRecord> load_job() const;
  void save_job(const JobRecord& job) const;
  /// Nothing unless its job has been reported, and is held.
  std::optional<WallTime> load_hold() const;

  void save_jit_record(const JitRecord& record) const;

 private:
  fs::path path_;
};

class StateFolder {
 public:
  /// `work_disk` is disk.work_folder.
  explicit StateFolder(const fs::path& path, const fs::path& work_disk = {});
  /// The service's for root, else the user's own.
  static fs::path default_path();

  const fs::path& path() const { return path_; }
  fs::path control_socket() const { return path_ / "control.sock"; }
  fs::path daemon_lock() const { return path_ / "daemon.lock"; }
  fs::path action_store() const { return path_ / "actions"; }
  fs::path tool_layers() const { return path_ / "tool-layers"; }
  fs::path installed_nodes() const { return path_ / "node"; }
  fs::path device_marks() const { return path_ / "devices"; }
  fs::path cleanup_records() const { return path_ / "remains"; }
  /// The private folder of a runner's errands.
  fs::path errand_folder(std::string_view runner_name) const;
  fs::path history_file() const { return path_ / "history" / "history.sqlite"; }
  fs::path open_jobs() const { return path_ / "history" / "open"; }
  fs::path page_token_file() const { return path_ / "page-token.json"; }
  const fs::path& work_folders() const { return work_folders_; }
  fs::path work_folder(std::string_view runner_name) const;
  fs::path job_logs() const { return path_ / "logs"; }
  fs::path job_logs(std::string_view runner_name) const;
  fs::path named_caches() const { return path_ / "caches"; }
  fs::path named_caches(std::string_view pool_name, std::string_view server_name = {}) const;

  /// It has a folder for each pool, which has one for each kind of copy, which has one for each repository.
  fs::path warm_copies() const { return path_ / "warm"; }
  fs::path warm_copies(std::string_view pool_name) const;
  std::vector<PulledImage> load_pulled_images() const;
  void save_pulled_images(const std::vector<PulledImage>& images) const;
  /// Notes whose jobs a work folder is for. True if it was for another server's.
  bool rededicate_work_folder(std::string_view runner_name, const std::string& url) const;
  fs::path dedication_file(std::string_view runner_name) const;

  /// Removes the half-written files of processes that have died.
  void remove_drafts() const;

  /// Random, and this folder's for good. Empty until it has been made.
  std::string load_id() const;
  void make_id() const;

  Drains load_drains() const;
  void save_drains(const Drains& drains) const;
  /// The pools that a daemon has ever had in its configuration, in lower case.
  std::set<std::string> load_served_pools() const;
  void save_served_pools(const std::set<std::string>& names) const;

  /// The newest runner release that each server has named, by its URL.
  StringMap load_newest_releases() const;
  void save_newest_releases(const StringMap& releases) const;

  RunnerFolder runner(std::string_view name) const;
  /// Those that have a registration, sorted.
  std::vector<RunnerFolder> runners() const;
  std::vector<StoredRunner> readable_runners() const;

  RunnerFolder jit_runner(std::string_view name) const;
  /// These two set aside, and leave out, a record that is damaged.
  std::vector<JitRecord> jit_records() const;
  std::vector<ScaleSetRecord> scale_sets() const;
  void save_scale_set(const ScaleSetRecord& record) const;
  void forget_scale_set(std::string_view pool) const;

 private:
  fs::path path_;
  fs::path work_folders_;
};

}  // namespace harrier::daemon
