#pragma once

#include "daemon/on_demand/on_demand_pool.hpp"
#include "daemon/on_demand/slurm.hpp"

namespace harrier::daemon {

/// Serves the on-demand pools, and decides whose job gets the devices that come free.
class Dispatcher {
 public:
  /// The pointers must outlive it.
  Dispatcher(const Loop& loop, const StateFolder* state, const Settings* settings, Intake* intake,
             Connections* connections, DeviceManager* devices, MakeRunner make_runner);

  /// Takes in the configuration. `clients` has one for each server with a token, by its name.
  void update(const IgnoreCaseMap<protocol::ScaleSetClient>& clients);
  /// Until it is cancelled.
  Task<> run();

  bool has_work() const { return !pools_.empty(); }
  std::vector<PoolStatus> pools() const;
  std::vector<RunnerStatus> runners() const;

 private:
  Task<> serve(std::string key);
  Task<> follow_intake();
  Task<> keep_dispatching();
  bool start_next();
  std::unique_ptr<RunnerLauncher> make_launcher(const config::Pool& pool, const JitRecord& record);

  Loop loop_;
  const StateFolder& state_;
  const Settings& settings_;
  Intake& intake_;
  Connections& connections_;
  DeviceManager& devices_;
  MakeRunner make_runner_;
  Slurm slurm_;
  /// By pool. None is ever removed, since a runner's removal may outlast its pool.
  IgnoreCaseMap<std::optional<protocol::ScaleSetClient>> clients_;
  /// A pool may want another runner.
  Notifier wishes_;
  /// By name, in lower case.
  std::map<std::string, OnDemandPool> pools_;
  TaskGroup tasks_;
};

}  // namespace harrier::daemon
