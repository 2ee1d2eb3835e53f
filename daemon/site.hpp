#pragma once

#include <map>
#include <memory>

#include "daemon/jobs/job_totals.hpp"
#include "daemon/jobs/job_users.hpp"
#include "daemon/resources/device_manager.hpp"
#include "daemon/runners/runner_versions.hpp"
#include "daemon/state/environment.hpp"
#include "protocol/service_client.hpp"

namespace harrier::daemon {

/// What all runners of one process share: the settings, the environment that jobs start from, the connections and the
/// host's resources.
class Site {
 public:
  /// The pools know nothing of the hardware until configure().
  Site(Loop loop, StateFolder state, config::Config config);

  /// Fits the configuration to the host, and takes it, with `.env` as it is now. After an Error the old one holds.
  Task<> configure(config::Config config);
  /// Runs the managers until it is cancelled.
  Task<> run_managers();

  /// Valid as long as this object.
  protocol::Connection connection(const StoredRunner& runner);
  /// The configured CA and the runner's own.
  std::string ca_pem(const StoredRunner& runner) const;
  /// The settings for the runner's next job.
  config::Pool pool_of(const StoredRunner& runner) const;

  const Loop& loop() const { return loop_; }
  const StateFolder& state() const { return state_; }
  const config::Config& config() const { return settings_.config; }
  const StringMap& environment() const { return settings_.environment.for_harrier; }
  const StringMap& steps_environment() const { return settings_.environment.for_steps; }
  const std::string& setup_info() const { return settings_.setup_info; }
  /// In the order in which they clean up after a job.
  std::array<ResourceManager*, 4> managers() { return {isolation_.get(), docker_.get(), &devices, disks_.get()}; }

  /// The least that any manager, or a drain, allows.
  const Capacity& capacity_for(const config::Pool& pool);
  /// How many idle runners are offered to the server, of those that it would send the same jobs as to this one.
  int& offered_runners(const StoredRunner& runner);
  void reconsider_intake();
  const Drains& drains() const { return drains_; }
  void set_drains(Drains drains);
  /// For runners that are not the daemon's, though they share its folder.
  void ignore_drains() { drains_ = {}; }

  Notifier intake_changed;
  Notifier reconfigured;
  /// The pools' labels may be out of date.
  Notifier hardware_changed;
  JobUsers users;
  /// By pool.
  std::map<std::string, JobTotals> job_totals;

 private:
  struct Settings {
    config::Config config;
    std::string ca_pem;
    Environment environment;
    std::string setup_info;
  };

  static std::string key_of(const config::Pool& pool);
  Settings read_settings(config::Config config) const;
  HttpClient* http_client(const StoredRunner& runner);

  Loop loop_;
  StateFolder state_;
  Settings settings_;
  Drains drains_;
  /// By the CA that they trust.
  std::map<std::string, std::unique_ptr<HttpClient>> clients_;
  std::map<std::string, Capacity> capacities_;
  std::map<std::string, int> offered_;
  std::unique_ptr<ResourceManager> isolation_ = make_isolation_manager(this);
  std::unique_ptr<ResourceManager> docker_ = make_docker_manager(this);
  std::unique_ptr<ResourceManager> disks_ = make_disk_manager(this);

 public:
  DeviceManager devices{this};
  RunnerVersions versions{&state_, std::bind_front(&Site::http_client, this)};
};

}  // namespace harrier::daemon
