#include "daemon/on_demand/dispatcher.hpp"

#include <algorithm>

namespace harrier::daemon {

Dispatcher::Dispatcher(const Loop& loop, const StateFolder* state, const Settings* settings, Intake* intake,
                       Connections* connections, DeviceManager* devices, MakeRunner make_runner)
    : loop_(loop),
      state_(*state),
      settings_(*settings),
      intake_(*intake),
      connections_(*connections),
      devices_(*devices),
      make_runner_(std::move(make_runner)),
      slurm_(settings),
      tasks_(loop) {}

std::unique_ptr<RunnerLauncher> Dispatcher::make_launcher(const config::Pool& pool, const JitRecord& record) {
  const StoredRunner any_runner{.pool = pool.name};
  if (pool.slurm)
    return make_slurm_launcher(&slurm_, *pool.slurm, connections_.versions().reported_by(any_runner),
                               settings_.ca_pem(any_runner));
  return make_local_launcher(&state_, &settings_, &devices_, make_runner_, pool, record);
}

void Dispatcher::update(const IgnoreCaseMap<protocol::ScaleSetClient>& clients) {
  const config::Config& config = settings_.config();
  std::vector<std::string> names;
  for (const config::Pool& pool : settings_.config().pools) {
    if (pool.on_demand) names.push_back(pool.name);
  }
  for (const JitRecord& record : state_.jit_records()) names.push_back(record.pool);
  IgnoreCaseMap<std::string> last_urls;
  for (const ScaleSetRecord& record : state_.scale_sets()) {
    names.push_back(record.pool);
    last_urls[record.pool] = record.url;
  }
  for (const auto& [key, pool] : pools_) names.push_back(key);
  for (const std::string& name : names) {
    const auto is_it = [&name](const config::Pool& pool) { return pool.on_demand && iequals(pool.name, name); };
    const std::string url = std::ranges::any_of(config.pools, is_it) ? "" : last_urls[name];
    const auto client = clients.find(config.server_of(name, url).name);
    clients_[name] = client == clients.end() ? std::nullopt : std::optional(client->second);
  }
  for (auto& [key, pool] : pools_) pool.update();
  for (const std::string& name : names) {
    if (pools_.contains(to_lower(name))) continue;
    pools_.try_emplace(to_lower(name), loop_, &state_, &settings_, &intake_, &connections_, &clients_[name],
                       std::bind_front(&Dispatcher::make_launcher, this), &wishes_, name);
    tasks_.spawn(serve(to_lower(name)));
  }
  wishes_.notify_all();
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
    wishes_.notify_all();
    co_await intake_.changed.wait();
  }
}

Task<> Dispatcher::keep_dispatching() {
  for (;;) {
    while (start_next()) co_await yield_now();
    // Patience and the pause after a failure run out with no word.
    const bool has_demand = std::ranges::any_of(pools(), [](const PoolStatus& pool) { return pool.assigned_jobs > 0; });
    co_await wishes_.wait_for(std::chrono::seconds(has_demand ? 1 : 3600));
  }
}

bool Dispatcher::start_next() {
  std::vector<OnDemandPool*> wanting;
  std::vector<WaitingPool*> waiting_pools;
  for (auto& [key, pool] : pools_) {
    if (!pool.wants_a_runner()) continue;
    wanting.push_back(&pool);
    waiting_pools.push_back(&pool.waiting);
  }
  const Supply supply{.devices = devices_.count(),
                      .fits = [&](std::size_t at) { return intake_.capacity_for(wanting[at]->settings()).jobs > 0; },
                      .compete =
                          [&](std::size_t left, std::size_t right) {
                            return devices_.compete(wanting[left]->settings().devices,
                                                    wanting[right]->settings().devices);
                          }};
  const Admission admission = admit(waiting_pools, supply, SteadyClock::now());
  if (admission.next < wanting.size()) {
    wanting[admission.next]->start_runner();
    return true;
  }
  std::map<std::string, devices::Request> held;
  for (const std::size_t at : admission.held_for) held[wanting[at]->settings().name] = wanting[at]->settings().devices;
  devices_.gather_for(std::move(held));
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
