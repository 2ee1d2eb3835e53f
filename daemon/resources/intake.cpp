#include "daemon/resources/intake.hpp"

#include <set>

#include "base/log.hpp"

namespace harrier::daemon {
namespace {

/// Runners with no pool may each have been registered with another number of devices.
std::string key_of(const config::Pool& pool) {
  return fmt::format("{}/{}", to_lower(pool.name), pool.devices.count);
}

/// The same for runners that the server would send the same jobs.
std::string reach_of(const protocol::Registration& registration) {
  std::set<std::string> labels;
  for (const std::string& label : registration.labels) labels.insert(to_lower(label));
  // An imported runner's labels are known only to the server.
  return fmt::format("{} {} {}", to_lower(registration.github_url), registration.group_id,
                     labels.empty() ? registration.name : join({labels.begin(), labels.end()}, ","));
}

}  // namespace

Intake::Intake(const StateFolder* state, const Settings* settings, std::vector<const ResourceManager*> managers)
    : state_(*state), settings_(*settings), managers_(std::move(managers)) {
  try {
    drains_ = state_.load_drains();
  } catch (const Error& error) {
    log_warning("{}; nothing is drained", set_aside_if_damaged(error));
  }
}

const Capacity& Intake::capacity_for(const config::Pool& pool) {
  const auto [known, is_new] = capacities_.try_emplace(key_of(pool));
  Capacity& capacity = known->second;
  if (!is_new) return capacity;
  if (drains_.host || drains_.pools.contains(to_lower(pool.name))) {
    return capacity = {0,
                       fmt::format("{} is drained; `harrier resume` ends that", drains_.host ? "the host" : "its pool"),
                       Capacity::Cause::drained};
  }
  for (const ResourceManager* manager : managers_) {
    Capacity own = manager->capacity_for(pool);
    if (own.jobs < capacity.jobs || (own.jobs == 0 && own.cause == Capacity::Cause::fault)) capacity = std::move(own);
  }
  return capacity;
}

Capacity Intake::capacity_of(const StoredRunner& runner) const {
  if (settings_.has_lost_pool(runner)) {
    return {0,
            fmt::format("its pool '{}' is not in the configuration; put it back, or remove the runner with `harrier "
                        "unregister --name`",
                        runner.pool),
            Capacity::Cause::fault};
  }
  for (const ResourceManager* manager : managers_) {
    if (Capacity own = manager->capacity_of(runner.registration.name); own.jobs == 0) return own;
  }
  return {};
}

Capacity Intake::capacity_for(const StoredRunner& runner) {
  const Capacity& of_pool = capacity_for(settings_.pool_of(runner));
  const Capacity own = capacity_of(runner);
  return own.jobs != 0 || (of_pool.jobs == 0 && of_pool.cause != Capacity::Cause::in_use) ? of_pool : own;
}

Intake::Place Intake::take_place(const StoredRunner& runner) {
  if (capacity_of(runner).jobs == 0) return nullptr;
  const config::Pool pool = settings_.pool_of(runner);
  int& taken = taken_places_[key_of(pool) + ' ' + reach_of(runner.registration)];
  if (taken >= capacity_for(pool).jobs) return nullptr;
  return Place(&++taken);
}

void Intake::reconsider() {
  capacities_.clear();
  changed.notify_all();
}

void Intake::set_drains(Drains drains) {
  state_.save_drains(drains);
  drains_ = std::move(drains);
  reconsider();
}

}  // namespace harrier::daemon
