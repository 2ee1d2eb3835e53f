#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "base/time.hpp"
#include "container/settings.hpp"
#include "devices/leases/claim.hpp"
#include "executors/confinement.hpp"
#include "link/job_policy.hpp"
#include "link/warm_start.hpp"

// What the daemon and a worker tell each other. A worker may be older than the daemon that adopts it, so a field or
// an order may be added, but never changed; either side ignores what it does not know.
namespace harrier::link {

inline constexpr int worker_link_version = 1;
/// The worker's listening socket. Its assignment comes on standard input.
inline constexpr int worker_socket_descriptor = 3;

/// A spare worker is started with this command. Its first message has the private CA and a URL to connect to, and its
/// second has the four descriptors that any other worker starts with.
inline constexpr std::string_view spare_worker_command = "warmup";
/// The home of a job user who has none.
inline constexpr std::string_view home_in_work_folder = "_home";

/// Of what has been taken out of its place, for the daemon to remove.
inline constexpr std::string_view discarded_prefix = ".discarded-";

/// The operator's choices for jobs.
struct JobSettings {
  /// Empty means the worker's own user.
  std::string user;
  /// Another user, whose groups steps get too.
  std::string groups_of;
  /// Tools that the operator installed, which every runner's own cache links to.
  fs::path shared_tool_cache;
  fs::path started_hook;
  fs::path completed_hook;
  /// By major version.
  std::map<int, fs::path> node;
  /// Lets a process that changed its RUNNER_TRACKING_ID outlive its job.
  bool allow_daemons = false;
};

/// What the job of an imported runner keeps of the official runner's.
struct ImportedSetup {
  /// The job's user is that runner's.
  bool keeps_user = false;
  /// What its service gave beyond that user's own groups.
  std::string primary_group;
  std::vector<std::string> groups;
  /// So is the work folder. That user can then replace it, and other users may be able to enter it.
  bool keeps_work_folder = false;
  /// Empty if it is `_tool` in the work folder.
  fs::path tool_cache;
  /// Those of the assignment's environment that were written for this runner, and so for that user.
  StringMap variables;
};

struct CacheFolder {
  fs::path path;
  /// Where containers have it; empty means the same path as on the host.
  fs::path container_path;
  /// Each tells steps the folder's path.
  std::vector<std::string> variables;
  /// Zero means none.
  std::uint64_t limit = 0;
  /// Past its limit it is emptied, and does not only lose its stalest files.
  bool goes_whole = false;
};

/// What the operator gives the jobs of one pool.
struct PoolGrants {
  StringMap variables;
  std::vector<std::string> groups;
};

/// What a worker may be started for in place of a job. It tells no server, and prints why it failed.
enum class Errand {
  none,
  trial,           ///< Sets a job up, and starts one program in it.
  completed_hook,  ///< For a job whose own worker is gone.
};

/// All that a worker and its supervisor need. Each of the daemon's resource managers fills in its own part.
struct Assignment {
  std::string runner_name;
  std::string runner_version;
  std::string user_agent_suffix;
  std::string github_url;
  /// Empty for a runner that has no pool, and for one of `[github]`.
  std::string pool_name;
  std::string server_name;
  /// Empty if the server needs no private CA.
  std::string ca_pem;
  fs::path work_folder;
  /// Only the supervisor may enter these three.
  fs::path spool_folder;
  fs::path action_store;
  fs::path tool_layers;
  /// While this file exists the job counts as unreported; the worker has it removed.
  fs::path job_record;
  /// Whether the job is given up when the daemon goes away, as it takes the hub with it.
  bool ends_with_daemon = false;
  /// Then connections are cheaper than waits, and the job is set up while its lock is first renewed.
  bool is_server_distant = false;
  JobSettings settings;
  WarmSettings warm;
  ImportedSetup imported;
  JobPolicy policy;
  PoolGrants grants;
  /// Where the supervisor keeps the JobNotes; empty if the host keeps no history.
  fs::path notes_file;
  std::vector<CacheFolder> caches;
  /// Where a copy of the masked log is kept, up to `log_copy_limit` bytes.
  fs::path log_copy;
  std::uint64_t log_copy_limit = 0;
  /// Absent if the daemon leaves accelerators alone.
  std::optional<devices::Claim> devices;
  executors::Confinement confinement;
  container::JobAccess docker;
  /// What steps start from. The worker's own environment lacks what is meant for them alone.
  StringMap environment;
  /// The text of `.setup_info`, if there is one.
  std::string setup_info;
  Errand errand = Errand::none;
  /// For an errand: OWNER/NAME.
  std::string repository;
  /// As the run service sent it.
  std::string job_message;
};

std::string encode_assignment(const Assignment& assignment);
Assignment decode_assignment(std::string_view text);

/// From the daemon to a worker.
struct WorkerOrder {
  enum class Kind {
    start,
    cancel,
    check_lock,  ///< The server offered another job, so it may have given up this one.
    /// In the legacy protocol the daemon keeps the lock, and tells how that goes. It also renews first at a distant
    /// server, since it has a connection open.
    lock_held,
    lock_lost,
    ping,  ///< Asks for news.
    /// From `harrier shell`. The answer is the line `shell_opening`, and the rest is messages: see
    /// worker/job/job_shells.
    shell,
  };
  Kind kind = Kind::cancel;
  /// How long a cancelled job may go on with its `always()` steps.
  Duration grace{};
  /// Such a cancellation also ends a hold.
  bool is_operators = false;
};

inline constexpr std::string_view shell_opening = "shell";
/// In the runner's private folder. It says that the server has the job's result, though its record is still there.
inline constexpr std::string_view hold_file = "held.json";

std::string encode_order(const WorkerOrder& order);
std::optional<WorkerOrder> decode_order(std::string_view line);

/// From a worker to the daemon. Each line says all that it knows.
struct WorkerNews {
  /// All that is left is to store the log and report the result.
  bool is_past_steps = false;
  /// Why the job could not be set up, if that is the host's fault.
  std::string host_fault;
  /// Empty until the server has the result.
  std::string conclusion;
  /// The pool's rules did not let it run.
  bool was_refused = false;
  /// It has failed and been reported, and its world stays for now.
  bool is_held = false;
  WarmReport warm;
};

std::string encode_news(const WorkerNews& news);
WorkerNews decode_news(std::string_view line);

}  // namespace harrier::link
