#pragma once

#include <memory>
#include <optional>

#include "base/os/host.hpp"
#include "base/os/ports.hpp"
#include "container/private_folder.hpp"
#include "devices/leases/near_cpus.hpp"
#include "executors/confinement.hpp"
#include "executors/step_starter.hpp"

namespace harrier::executors {

/// Of a process that was killed outright, as for want of memory.
inline constexpr int killed_exit_code = 137;

/// How often a job has run into its limits so far.
struct LimitHits {
  /// Windows refuses the memory instead.
  std::int64_t killed_for_memory = 0;
  std::int64_t refused_processes = 0;
};

/// How a job's processes are treated.
struct ProcessRules {
  /// How readily they are killed when the host runs out of memory; absent means before the runner's.
  std::optional<int> oom_score;
  /// If set, a process whose RUNNER_TRACKING_ID is there and differs from this one outlives the job.
  std::optional<std::string> spare_unless_tracked_as;
};

/// One job's place on the host: its user, its limits, its devices, its network and its view of the files. The
/// supervisor decides what the job gets, and this does it. A part that the host cannot give throws an Error that says
/// why, and the rest stands. Steps start inside, with whatever has been set up by then.
class Sandbox : public StepStarter {
 public:
  /// First of all. The job, and this thread with it, gets a view of the files that can be changed apart from the
  /// host's. Returns what enter_view() needs; nothing if the host cannot give one.
  virtual std::vector<Fd> open_view() = 0;
  /// Shows the work folder at common_work_folder() too, which it returns.
  virtual fs::path show_at_common_path(const Fd& work_folder) = 0;
  /// Where the system makes each user a home of its own, does that, and returns the variables that name it.
  virtual StringMap load_profile(bool /*anew*/) { return {}; }
  /// Makes the user database name this home for the job's user.
  virtual void show_home(const fs::path& home) = 0;

  /// Before all below. It records what the job may come to have, so that the daemon can clean up after a lost job.
  virtual void create(ProcessRules rules) = 0;
  /// However far create() got. False if some cannot be killed.
  virtual Task<bool> end_processes() = 0;
  /// After that, removes all that the job has, and takes this thread back to the host's view.
  virtual Task<> destroy() = 0;

  virtual void limit_memory(std::uint64_t bytes) = 0;
  virtual void limit_cpus(double cpus) = 0;
  virtual void limit_processes(int count) = 0;
  virtual void pin_to(const devices::CpuShare& share) = 0;
  virtual LimitHits limit_hits() const = 0;
  /// Keeps `sudo -i` and `su` from starting a login session, which would be outside the limits and the device filter.
  virtual void keep_logins_inside() = 0;
  /// Makes a place with these limits for what the container engine builds for the job. Returns the engine's name for
  /// it.
  virtual Task<std::string> limit_builds(Confinement limits) = 0;

  /// Lets the job's user open them.
  virtual void allow_devices(const std::vector<devices::Node>& nodes) = 0;
  /// Returns by which means.
  virtual std::string_view hide_devices(const std::vector<devices::Node>& nodes) = 0;

  /// Gives the job its own /tmp and the like, in which it still finds `needed` and `shared`. Those of `shared` that do
  /// not exist are created.
  virtual std::vector<container::PrivateFolder> make_private_folders(const std::vector<fs::path>& needed,
                                                                     const std::vector<fs::path>& shared) = 0;
  /// Before the job's own /tmp can hide it, takes hold of a file or folder that is to be mounted.
  virtual Fd open_mount_source(const fs::path& source) = 0;
  /// Creates `path` if it is missing. Neither of the two follows a link that a job could have made.
  virtual void mount(const Fd& source, const fs::path& path, bool read_only) = 0;
  /// For steps, puts a socket of the job's user in the place of another.
  virtual void cover_socket(const fs::path& path, Fd replacement) = 0;
  /// Does that again whenever the host makes its socket anew, until it is cancelled.
  virtual Task<> keep_socket_covered() = 0;

  /// Gives the job its own ports, and a way out to the host's network.
  virtual Task<> make_private_network() = 0;
  /// After that, listens inside it.
  virtual Fd listen_inside(const Endpoint& endpoint) = 0;

  /// Lets steps write anywhere in the operator's tool cache, which stays as it is. `layers_folder` is for all jobs.
  virtual Task<> overlay_tool_cache(fs::path folder, fs::path layers_folder) = 0;
  /// After that, the mount options that give a container an overlay of its own.
  virtual std::string container_overlay() const = 0;
  /// Drops what steps wrote, however far overlay_tool_cache() got.
  virtual Task<> remove_overlay() = 0;
};

struct SandboxOptions {
  /// Absent means this process's own.
  std::optional<User> user;
  fs::path work_folder;
  /// The runner's, which no job can enter. It also tells this runner's records from the others'.
  fs::path private_folder;
  fs::path records_folder;
};

/// This operating system's. It changes nothing yet.
std::unique_ptr<Sandbox> make_sandbox(const Loop& loop, SandboxOptions options);

/// Lets another process, which has no other thread, see the files as the job does. Throws Error.
void enter_view(const std::vector<Fd>& view);

}  // namespace harrier::executors
