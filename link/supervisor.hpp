#pragma once

#include "container/engine/engine_host.hpp"
#include "executors/sandbox.hpp"
#include "link/warm_start.hpp"

// What a worker may ask of its job's supervisor, which has the runner's rights. No request names a user, a program to
// run with those rights, or a path of the host: the supervisor takes all of these from the assignment.
namespace harrier::link {

/// A line for the job's log.
struct Remark {
  enum class Kind { line, warning, host_warning, host_failure };
  std::string text;
  Kind kind = Kind::line;
};
using Remarks = std::function<void(const Remark&)>;

/// What is settled before the worker reads the job.
struct Placement {
  /// As the job sees it.
  fs::path work_folder;
  /// Both are empty if steps run as the runner's own user, and on Windows.
  std::string user;
  fs::path home;
  /// On Windows, those that name that user and its folders.
  StringMap profile;
  /// Whether the supervisor can change the owner of any file.
  bool is_privileged = false;
  fs::path engine_socket;
  std::string engine_address;
  /// Lines about what this host cannot give.
  std::vector<std::string> shortfalls;
  /// Why the job cannot run at all, or nothing.
  std::string failure;
};

struct BuiltSandbox {
  bool hides_other_devices = false;
  std::vector<container::PrivateFolder> private_folders;
  /// The parent that holds Docker's builds to the job's limits, if there is one.
  std::string build_cgroup;
  /// Empty unless the job is kept to these.
  devices::CpuShare cpu_share;
};

/// The archives of actions that all runners of a host share. A name is FOLDER/FILE.
class ActionArchives {
 public:
  enum class Store { own, operators };
  virtual ~ActionArchives() = default;

  /// No descriptor if there is none.
  virtual Fd open(Store store, const std::string& name) = 0;
  /// An empty file to write and read, which goes with the job unless it is kept. Returns its number too.
  virtual std::pair<std::size_t, Fd> start_draft() = 0;
  virtual void keep_draft(std::size_t number, const std::string& name) = 0;
};

/// These throw Error, also for a request that is out of turn.
class Supervisor {
 public:
  enum class File {
    spool,        ///< Has no name.
    log_copy,     ///< For `harrier logs`; no descriptor if none is kept.
    diagnostics,  ///< What the worker has logged, to read.
  };
  virtual ~Supervisor() = default;

  virtual const Placement& placement() const = 0;
  virtual Fd open(File file) = 0;
  virtual ActionArchives& action_archives() = 0;
  virtual WarmStore& warm_store(WarmStore::Kind kind) = 0;
  /// The server has the result, so the daemon need not fail the job.
  virtual void mark_reported() = 0;
  /// Instead of that: the server has the result, and the job's world stays until its worker ends.
  virtual void mark_held() = 0;
  /// For the history, in place of the last ones.
  virtual void keep_notes(const std::string& notes) = 0;

  /// Waits until the job's devices can be had.
  virtual Task<std::vector<devices::Device>> lease_devices(Remarks remarks) = 0;
  /// Ends the job's processes if need be, and checks each device.
  virtual Task<> return_devices(bool job_has_failed, Remarks remarks) = 0;
  /// A folder for each of the assignment's caches.
  virtual Task<std::vector<fs::path>> take_caches() = 0;
  virtual Task<> return_caches(Remarks remarks) = 0;

  /// Once, after the lease. If the operator allows it, a process outlives the job when its RUNNER_TRACKING_ID differs
  /// from `tracking_id`.
  virtual Task<BuiltSandbox> build_sandbox(std::string tracking_id, Remarks remarks) = 0;
  /// Runs steps in there, as the job's user.
  virtual executors::Executor& executor() = 0;
  virtual executors::LimitHits limit_hits() = 0;
  /// As Sandbox::listen_inside().
  virtual Fd listen_inside(const Endpoint& endpoint) = 0;
  /// Returns the mount options that give a container an overlay of its own.
  virtual Task<std::string> overlay_tool_cache() = 0;
  virtual Task<> remove_overlay() = 0;
  /// False if some cannot be killed. No step starts after it.
  virtual Task<bool> end_processes() = 0;
  /// The worker may lose sight of the job's files with it.
  virtual Task<> remove_sandbox() = 0;

  /// Makes all in the work folder and the caches the job user's to change again, unless it is known to be.
  virtual Task<> give_files_back() = 0;
  /// Gives the caches, and these entries of the work folder, to a container's user, who is not root.
  virtual Task<> lend_files(std::vector<std::string> entries, FileOwner owner) = 0;

  virtual container::EngineHost& engine_host() = 0;
  /// For steps, puts this socket of the job's user, from pin_folder(), in the place of the engine's.
  virtual void cover_engine_socket(Fd replacement) = 0;
  /// As install_helper() and install_launcher(), in the folders named below.
  virtual Fd install_step_helper() = 0;
  virtual void install_node_launcher() = 0;
};

/// In the runner's private folder.
inline constexpr std::string_view step_helper_folder = "helper";
inline constexpr std::string_view node_launcher_folder = "launcher";
/// A supervisor holds a lock on this file of that folder for as long as it lives.
inline constexpr std::string_view supervisor_lock_file = "supervisor.lock";

}  // namespace harrier::link
