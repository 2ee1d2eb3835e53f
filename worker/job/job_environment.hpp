#pragma once

#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "base/os/variables.hpp"
#include "container/names.hpp"
#include "devices/leases/lease.hpp"
#include "link/supervisor.hpp"

namespace harrier::worker {

/// What a job's processes and containers start from: the runner's own variables, and what resources and steps add.
class JobEnvironment {
 public:
  JobEnvironment(StringMap runner_variables, fs::path work_folder)
      : host_variables_(std::move(runner_variables)), own_folders_{std::move(work_folder)} {}

  const StringMap& host_variables() const { return host_variables_; }
  std::string host_variable(std::string_view name) const { return variable_in(host_variables_, name); }
  /// What the job container and Docker actions get beside the workflow's own.
  const StringMap& container_variables() const { return container_variables_; }
  const std::vector<container::Mount>& container_mounts() const { return container_mounts_; }
  /// The options of the overlay that the job container gets on the operator's tool cache; empty if there is none.
  const std::string& tool_overlay() const { return tool_overlay_; }
  const devices::Lease& lease() const { return lease_; }
  /// The work folder and the caches.
  const std::vector<fs::path>& own_folders() const { return own_folders_; }
  /// The latest first.
  const std::vector<std::string>& added_paths() const { return added_paths_; }
  /// `base` behind the folders that steps have added.
  std::string search_path(std::string_view base) const;
  /// Takes the proxy's DOCKER_HOST from a step's variables where it can, since it overrides `docker context use`.
  void make_way_for_docker_context(StringMap& variables) const;

  /// Makes the variables those of the job's user, if it has one, and not the daemon's.
  void adopt_user(const link::Placement& placement);
  /// Names a file or a folder to steps on the host and in containers.
  void set_path_variable(const std::string& name, const fs::path& on_host, const fs::path& in_container);
  void add_cache(const fs::path& folder, const fs::path& in_container);
  void add_mount(container::Mount mount) { container_mounts_.push_back(std::move(mount)); }
  void set_lease(devices::Lease lease) { lease_ = std::move(lease); }
  /// Sets the vendors' variables, once it is known which devices steps on the host can see.
  void announce_lease(devices::View view) { lease_.set_variables(view, host_variables_); }
  void set_tool_overlay(std::string options) { tool_overlay_ = std::move(options); }
  /// For steps on the host, unless the runner's variables have it.
  void offer_variable(const std::string& name, std::string value) {
    Variables(&host_variables_).offer(name, std::move(value));
  }
  void set_host_variable(const std::string& name, std::string value) {
    Variables{&host_variables_}[name] = std::move(value);
  }
  /// Puts a folder into the runner's own PATH, right before another.
  void insert_in_path(const fs::path& folder, const fs::path& next);
  /// Points steps at the job's proxy of the engine at `engine_address`. If it `is_default`, clients find it unaided.
  void use_docker_socket(const fs::path& socket, std::string engine_address, bool is_default);
  /// Puts each folder in turn in front of the others that steps have added.
  void add_to_path(const std::vector<std::string>& folders);

 private:
  StringMap host_variables_;
  StringMap container_variables_;
  std::vector<container::Mount> container_mounts_;
  std::string tool_overlay_;
  std::string engine_address_;
  bool is_docker_proxy_default_ = false;
  devices::Lease lease_;
  std::vector<fs::path> own_folders_;
  std::vector<std::string> added_paths_;
};

}  // namespace harrier::worker
