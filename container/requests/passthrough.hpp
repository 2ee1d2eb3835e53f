#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/text/json_fwd.hpp"
#include "container/private_folder.hpp"
#include "container/requests/nvidia_support.hpp"
#include "devices/leases/lease.hpp"
#include "devices/leases/near_cpus.hpp"

namespace harrier::container {

/// Carries a job's lease, private folders and limits into the containers that the engine makes for it.
class Passthrough {
 public:
  enum class Devices {
    all,       ///< The whole lease, unless the request picks some of it: for job containers and actions.
    as_asked,  ///< For services, and for a step's own containers.
  };

  /// Takes from the engine's reply to /info how devices get in. `nvidia_mode` is `auto` or a mode's name.
  void learn_engine(const Json& info, std::string_view nvidia_mode, std::string_view search_path);

  /// Changes the body of /containers/create. Returns lines that say what it asked for and does not get. Throws Error.
  /// A container that `restarts` after the job gets the engine's own socket, and no folder of the job's unless it names
  /// one.
  std::vector<std::string> apply(Json& request, Devices devices, bool restarts = false) const;
  /// What the engine must mount for a path that the job names.
  std::string host_path(const std::string& path) const;
  /// Does that for the paths in the options of a volume's driver.
  void move_driver_options(Json& options) const;
  /// The other way, for each path in the JSON of a reply.
  std::string show_jobs_paths(std::string text) const;

  devices::Lease lease;
  /// How the job's steps count their devices.
  devices::View steps_view = devices::View::lease_only;
  /// Whether the policy lets a container have devices that are no accelerator's.
  bool allows_other_devices = true;
  std::vector<PrivateFolder> private_folders;
  /// A mount of the engine's socket gets the proxy's instead, if there is one.
  fs::path engine_socket;
  fs::path proxy_socket;
  /// For each container by itself; zero means none.
  std::uint64_t memory_limit = 0;
  double cpu_limit = 0;
  int process_limit = 0;
  /// Empty unless the job is kept to the CPUs near its lease.
  devices::CpuShare cpu_share;
  /// Those of the job's pool, for job containers and actions.
  std::vector<GroupId> groups;

  NvidiaMode nvidia = NvidiaMode::nodes;
  std::vector<DriverFile> driver_files;
  std::string default_runtime;
  /// An engine that is rootless, or confined itself, fails a container that asks to lock unlimited memory.
  bool engine_can_raise_limits = false;
  /// Then a container's users have other ids on the host.
  bool engine_remaps_users = false;

 private:
  std::vector<std::string> pass_devices(Json& request, Devices devices) const;
  void pass_nvidia(Json& host_config, const devices::Lease& given, std::vector<std::string> capabilities) const;
  void pass_nvidia_extras(Json& request, std::vector<std::string>& denied) const;
  /// For a path with no link in it.
  bool is_read_only(const fs::path& path) const;
  void move_mounts(Json& host_config, bool restarts) const;
  void cap_resources(Json& host_config) const;
};

}  // namespace harrier::container
