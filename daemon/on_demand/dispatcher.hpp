#pragma once

#include "daemon/on_demand/on_demand_pool.hpp"

namespace harrier::daemon {

/// Serves the on-demand pools, and decides whose job gets the devices that come free.
class Dispatcher {
 public:
  /// `site` must outlive it.
  explicit Dispatcher(Site* site) : parts_{site}, tasks_(site->loop()) {}

  /// Takes in the site's configuration. `client` may be empty only if that has no on-demand pool.
  void update(std::optional<protocol::ScaleSetClient> client);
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

  OnDemandParts parts_;
  /// By name, in lower case.
  std::map<std::string, OnDemandPool> pools_;
  TaskGroup tasks_;
};

}  // namespace harrier::daemon
