#pragma once

#include <memory>
#include <optional>

#include "base/os/host.hpp"
#include "base/os/ids.hpp"
#include "container/private_folder.hpp"
#include "devices/device.hpp"
#include "executors/executor.hpp"

namespace harrier::executors {

/// Of a process that was killed outright, as for want of memory.
inline constexpr int killed_exit_code = 137;

/// How often a job has run into its limits so far.
struct LimitHits {
  std::int64_t killed_for_memory = 0;
  std::int64_t refused_processes = 0;
};

/// One job's place on the host: its user, its limits, its devices and its view of the files. The worker decides what
/// the job gets, and this does it. A part that the host cannot give throws an Error that says why, and the rest stands.
/// Each call takes the rights that it needs, whoever the caller opens files as.
class Sandbox {
 public:
  virtual ~Sandbox() = default;

  /// Runs steps inside, with whatever has been set up by then.
  virtual Executor& executor() = 0;

  /// First of all. It records what the job may come to have, so that the daemon can clean up after a lost worker.
  virtual void create() = 0;
  /// Ends the job's processes and removes all that it has, however far create() got. False if some cannot be killed.
  virtual Task<bool> destroy() = 0;

  virtual void limit_memory(std::uint64_t bytes) = 0;
  virtual void limit_cpus(double cpus) = 0;
  virtual void limit_processes(int count) = 0;
  virtual LimitHits limit_hits() const = 0;

  /// Lets the job's user open them.
  virtual void allow_devices(const std::vector<devices::Node>& nodes) = 0;
  /// Returns by which means.
  virtual std::string_view hide_devices(const std::vector<devices::Node>& nodes) = 0;

  /// Gives the job its own /tmp and the like, in which it still finds `needed`. None if the runner is not root.
  virtual std::vector<container::PrivateFolder> make_private_folders(const std::vector<fs::path>& needed) = 0;
  /// For steps, puts one socket in the place of another.
  virtual void cover_socket(const fs::path& path, const fs::path& replacement) = 0;

  /// Lets steps write anywhere in the operator's tool cache, which stays as it is. `layers_folder` is for all jobs.
  virtual Task<> overlay_tool_cache(fs::path folder, fs::path layers_folder) = 0;
  /// After that, the mount options that give a container an overlay of its own.
  virtual std::string container_overlay() const = 0;
  /// Drops what steps wrote, however far overlay_tool_cache() got.
  virtual Task<> remove_overlay() = 0;

  /// As give_tree(). It blocks, and may be called from run_blocking().
  virtual void give_files(const fs::path& folder, FileOwner owner) const = 0;
};

struct SandboxOptions {
  /// Absent means this process's own.
  std::optional<User> user;
  fs::path work_folder;
  /// The runner's, which no job can enter. It also tells this runner's records from the others'.
  fs::path private_folder;
  fs::path records_folder;
  /// How readily the job's processes are killed when the host runs out of memory; absent means before the runner's.
  std::optional<int> oom_score;
  /// If set, a process whose RUNNER_TRACKING_ID is there and differs from this one outlives the job.
  std::optional<std::string> spare_unless_tracked_as;
};

/// This operating system's. It changes nothing before create().
std::unique_ptr<Sandbox> make_sandbox(const Loop& loop, SandboxOptions options);

}  // namespace harrier::executors
