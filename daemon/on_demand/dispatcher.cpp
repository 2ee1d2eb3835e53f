#include "daemon/on_demand/dispatcher.hpp"

#include <algorithm>

namespace harrier::daemon {

void Dispatcher::update(std::optional<protocol::ScaleSetClient> client) {
  parts_.client = std::move(client);
  std::vector<std::string> names;
  for (const config::Pool& pool : parts_.site->config().pools) {
    if (pool.on_demand) names.push_back(pool.name);
  }
  for (const JitRecord& record : parts_.site->state().jit_records()) names.push_back(record.pool);
  for (const ScaleSetRecord& record : parts_.site->state().scale_sets()) names.push_back(record.pool);
  for (auto& [key, pool] : pools_) pool.update();
  for (const std::string& name : names) {
    if (pools_.try_emplace(to_lower(name), &parts_, name).second) tasks_.spawn(serve(to_lower(name)));
  }
  parts_.changed.notify_all();
}

Task<> Dispatcher::serve(std::string key) {
  co_await pools_.at(key).run();
  pools_.erase(key);
}

Task<> Dispatcher::run() {
  tasks_.spawn(follow_intake());
  return tasks_.run(keep_dispatching());
}

Task<> Dispatcher::follow_intake() {
  for (;;) {
    parts_.changed.notify_all();
    co_await parts_.site->intake_changed.wait();
  }
}

Task<> Dispatcher::keep_dispatching() {
  for (;;) {
    while (start_next()) co_await yield_now();
    // Patience and the pause after a failure run out with no word.
    const bool has_demand = std::ranges::any_of(pools(), [](const PoolStatus& pool) { return pool.assigned_jobs > 0; });
    co_await parts_.changed.wait_for(std::chrono::seconds(has_demand ? 1 : 3600));
  }
}

bool Dispatcher::start_next() {
  Site& site = *parts_.site;
  std::vector<OnDemandPool*> wanting;
  std::vector<WaitingPool*> waiting_pools;
  for (auto& [key, pool] : pools_) {
    if (!pool.wants_a_runner()) continue;
    wanting.push_back(&pool);
    waiting_pools.push_back(&pool.waiting);
  }
  const Supply supply{.devices = site.devices.count(),
                      .fits = [&](std::size_t at) { return site.capacity_for(wanting[at]->settings()).jobs > 0; },
                      .compete =
                          [&](std::size_t left, std::size_t right) {
                            return site.devices.compete(wanting[left]->settings().devices,
                                                        wanting[right]->settings().devices);
                          }};
  const Admission admission = admit(waiting_pools, supply, SteadyClock::now());
  if (admission.next < wanting.size()) {
    wanting[admission.next]->start_runner();
    return true;
  }
  std::map<std::string, devices::Request> held;
  for (const std::size_t at : admission.held_for) held[wanting[at]->settings().name] = wanting[at]->settings().devices;
  site.devices.gather_for(std::move(held));
  return false;
}

std::vector<PoolStatus> Dispatcher::pools() const {
  std::vector<PoolStatus> all;
  for (const auto& [key, pool] : pools_) all.push_back(pool.status());
  return all;
}

std::vector<RunnerStatus> Dispatcher::runners() const {
  std::vector<RunnerStatus> all;
  for (const auto& [key, pool] : pools_) std::ranges::move(pool.runners(), std::back_inserter(all));
  return all;
}

}  // namespace harrier::daemon
