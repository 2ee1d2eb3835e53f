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
  Site(Loop loop, StateFolder state, Config config);

  /// Fits the configuration to the host, and takes it, with `.env` as it is now. After an Error the old one holds.
  Task<> configure(Config config);
  /// Runs the stewards until it is cancelled.
  Task<> run_stewards();

  /// Valid as long as this object.
  protocol::Connection connection(const StoredRunner& runner);
  /// The configured CA and the runner's own.
  std::string ca_pem(const StoredRunner& runner) const;
  /// The settings for the runner's next job.
  Pool pool_of(const StoredRunner& runner) const;

  const Loop& loop() const { return loop_; }
  const StateFolder& state() const { return state_; }
  const Config& config() const { return settings_.config; }
  const StringMap& environment() const { return settings_.environment.for_harrier; }
  const StringMap& steps_environment() const { return settings_.environment.for_steps; }
  const std::string& setup_info() const { return settings_.setup_info; }
  /// In the order in which they clean up after a job.
  std::array<Steward*, 4> stewards() { return {isolation_.get(), docker_.get(), &devices, disks_.get()}; }

  /// The least that any steward, or a drain, allows.
  const Room& room_for(const Pool& pool);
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
    Config config;
    std::string ca_pem;
    Environment environment;
    std::string setup_info;
  };

  static std::string key_of(const Pool& pool);
  Settings read_settings(Config config) const;
  HttpClient* http_client(const StoredRunner& runner);

  Loop loop_;
  StateFolder state_;
  Settings settings_;
  Drains drains_;
  /// By the CA that they trust.
  std::map<std::string, std::unique_ptr<HttpClient>> clients_;
  std::map<std::string, Room> rooms_;
  std::map<std::string, int> offered_;
  std::unique_ptr<Steward> isolation_ = make_isolation_steward(this);
  std::unique_ptr<Steward> docker_ = make_docker_steward(this);
  std::unique_ptr<Steward> disks_ = make_disk_steward(this);

 public:
  DeviceSteward devices{this};
  RunnerVersions versions{&state_, std::bind_front(&Site::http_client, this)};
};

}  // namespace harrier::daemon
