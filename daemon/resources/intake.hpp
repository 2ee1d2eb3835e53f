#pragma once

#include <map>

#include "daemon/resources/resource_manager.hpp"

namespace harrier::daemon {

/// Decides which idle runners are offered to their servers: for each pool, as many as could start a job now. A runner
/// cannot hand a job back, so one that has no place must stay offline.
class Intake {
 public:
  struct Release {
    void operator()(int* taken) const { --*taken; }
  };
  /// A runner's place among those that are offered. It is given back when it is destroyed.
  using Place = std::unique_ptr<int, Release>;

  /// It starts with the drains that are stored. The pointers must outlive it.
  Intake(const StateFolder* state, const Settings* settings, std::vector<const ResourceManager*> managers);

  /// The least that any manager, or a drain, allows.
  const Capacity& capacity_for(const config::Pool& pool);
  /// Its pool's, unless it can take no job itself.
  Capacity capacity_for(const StoredRunner& runner);
  /// Null if none is left. Only runners that the server would send the same jobs compete for places.
  Place take_place(const StoredRunner& runner);
  /// Asks the managers anew.
  void reconsider();

  const Drains& drains() const { return drains_; }
  void set_drains(Drains drains);
  /// For runners that are not the daemon's, though they share its folder.
  void ignore_drains() { drains_ = {}; }

  /// Each runner should take its place anew.
  Notifier changed;

 private:
  Capacity capacity_of(const StoredRunner& runner) const;

  const StateFolder& state_;
  const Settings& settings_;
  std::vector<const ResourceManager*> managers_;
  Drains drains_;
  std::map<std::string, Capacity> capacities_;
  std::map<std::string, int> taken_places_;
};

}  // namespace harrier::daemon
