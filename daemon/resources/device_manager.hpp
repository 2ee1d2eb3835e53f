#pragma once

#include <set>

#include "daemon/resources/device_promises.hpp"
#include "daemon/resources/resource_manager.hpp"
#include "devices/health/health.hpp"

namespace harrier::daemon {

struct DeviceStatus {
  devices::Device device;
  devices::Standing standing;
  /// The latest, if there is one.
  devices::Reading reading;
};

/// Says how many jobs the free devices could serve, and checks those that no worker has handed over.
class DeviceManager final : public ResourceManager {
 public:
  /// The pointers must outlive it.
  DeviceManager(const Loop& loop, const StateFolder* state, const Settings* settings, OnCapacityChange on_change);

  /// Finds the hardware, and fits the pools to it. Throws UsageError, and then changes nothing of its own.
  Task<> examine(config::Config* config);

  Task<> run() override;
  Capacity capacity_for(const config::Pool& pool) const override;
  void prepare_job(const JobPlace& job, link::Assignment& assignment) const override;
  void begin_job(const JobPlace& job) override;
  void end_steps(const JobPlace& job) override;
  Task<> end_job(JobPlace job, bool lost) override;

  /// See DevicePromises.
  void reserve(const fs::path& owner, const devices::Request& request);
  void release(const fs::path& owner);
  /// Withdraws the standing runners that compete with these on-demand pools.
  void gather_for(std::map<std::string, devices::Request> pools);
  bool compete(const devices::Request& left, const devices::Request& right) const;
  int count() const { return static_cast<int>(standings_.size()); }

  std::vector<DeviceStatus> devices() const;
  std::vector<std::string> driver_faults() const;
  /// By the device's name, as the ledger last had them.
  std::map<std::string, devices::Mark> marks() const;
  /// For someone who is watching: has new readings taken soon, unless the last are a few seconds old.
  void freshen_readings();
  /// Both outlast a restart, and throw a UsageError for an unknown name. A job that has the device keeps it.
  void drain(const std::string& name);
  /// Also ends a quarantine.
  void resume(const std::string& name);

  /// A driver works again, so the pools' labels may be out of date.
  Notifier hardware_changed;

 private:
  using SharedInspector = std::shared_ptr<const devices::Inspector>;

  const devices::Device& find(const std::string& name) const;
  void refresh();
  void start_check(const devices::Device& device);
  Task<> check(SharedInspector inspector, devices::Device device, devices::Hold hold);
  Task<> follow_ledger();
  Task<> make_rounds();
  Task<> look_at(SharedInspector inspector, devices::Device device);
  Task<> rediscover();
  Task<> read_all_devices(SharedInspector inspector);

  Loop loop_;
  const StateFolder& state_;
  const Settings& settings_;
  OnCapacityChange on_change_;
  /// Null while the configuration leaves accelerators alone.
  SharedInspector inspector_;
  Standings standings_;
  /// By the device's id.
  std::map<std::string, devices::Reading> readings_;
  /// Those that this daemon has checked, or seen a worker take.
  std::set<std::string> vouched_;
  DevicePromises promises_;
  std::map<std::string, devices::Request> gathering_for_;
  bool is_running_ = false;
  SteadyClock::time_point next_freshening_;
  TaskGroup tasks_;
};

}  // namespace harrier::daemon
