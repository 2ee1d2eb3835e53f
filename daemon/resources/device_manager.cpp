#include "daemon/resources/device_manager.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "daemon/resources/hardware.hpp"
#include "devices/health/probe.hpp"
#include "devices/leases/claim.hpp"
#include "devices/leases/lease.hpp"

namespace harrier::daemon {

using devices::Device;
using devices::DeviceState;

DeviceManager::DeviceManager(const Loop& loop, const StateFolder* state, const Settings* settings,
                             OnCapacityChange on_change)
    : loop_(loop), state_(*state), settings_(*settings), on_change_(std::move(on_change)), tasks_(loop) {}

Task<> DeviceManager::examine(config::Config* config) {
  config->has_runners_with_devices =
      std::ranges::any_of(state_.readable_runners(), [](const StoredRunner& runner) { return runner.devices != 0; });
  devices::Inventory inventory;
  if (manages_devices(*config)) inventory = co_await devices::discover(config->hardware);
  fit_pools_to_hardware(*config, inventory);
  check_pools_against(*config, inventory);
  inspector_ = !manages_devices(*config)
                   ? nullptr
                   : std::make_shared<const devices::Inspector>(
                         config->hardware, inventory, devices::Ledger(config->hardware, state_.device_marks()));
  refresh();
}

Task<> DeviceManager::run() {
  is_running_ = true;
  for (const std::string& fault : driver_faults()) log_error("{}", fault);
  tasks_.spawn(make_rounds());
  return tasks_.run(follow_ledger());
}

Task<> DeviceManager::follow_ledger() {
  for (;;) {
    while (!inspector_) co_await settings_.changed.wait();
    const SharedInspector watched = inspector_;
    devices::LedgerWatch watch(loop_, watched->ledger());
    while (watched == inspector_) {
      refresh();
      co_await race(watch.changed(), settings_.changed.wait());
    }
  }
}

void DeviceManager::refresh() {
  const std::map<std::string, devices::Standing> earlier = std::exchange(standings_, {});
  if (!inspector_) return;
  for (const Device& device : inspector_->inventory().devices) {
    const devices::Standing& standing = standings_[device.id] = inspector_->ledger().standing(device);
    const bool is_a_jobs = standing.claimant && promises_.has_job(standing.claimant->owner);
    if (standing.state == DeviceState::leased) vouched_.insert(device.id);
    if (!is_running_) continue;
    const std::string before = earlier.contains(device.id) ? earlier.at(device.id).mark.quarantine : "";
    if (before.empty() && !standing.mark.quarantine.empty())
      log_warning("{} is quarantined: {}", device.name, standing.mark.quarantine);
    if (!before.empty() && standing.mark.quarantine.empty()) log_info("{} is out of quarantine", device.name);
    // What a lost job has left on its devices is cleared first.
    const bool is_due = !vouched_.contains(device.id) || standing.state == DeviceState::checking;
    if (is_due && !is_a_jobs) start_check(device);
  }
  promises_.follow(standings_);
  on_change_();
}

void DeviceManager::start_check(const Device& device) {
  devices::Standing& standing = standings_[device.id];
  // The operator may be at work on one that is drained.
  if (standing.is_locked || standing.mark.drained || !device.fault.empty()) return;
  std::optional<devices::Hold> hold = inspector_->ledger().try_hold(device, {});
  if (!hold) return;
  vouched_.insert(device.id);
  standing = inspector_->ledger().standing(device);
  tasks_.spawn_isolated("the check of " + device.name, check(inspector_, device, std::move(*hold)));
}

Task<> DeviceManager::check(SharedInspector inspector, Device device, devices::Hold hold) {
  std::string failure;
  try {
    co_await inspector->check_or_reset(device, std::move(hold));
  } catch (const Error& error) {
    failure = error.what();
  }
  if (failure.empty()) co_return;
  // With a full disk, say, the next check would fail alike, and at once.
  log_warning("cannot check {}: {}", device.name, failure);
  const std::optional<devices::Hold> pause = inspector->ledger().try_hold(device, {});
  co_await sleep_for(inspector->settings().health.interval);
}

Task<> DeviceManager::make_rounds() {
  for (;;) {
    co_await settings_.changed.wait_for(settings_.config().hardware.health.interval);
    if (!inspector_) continue;
    const auto is_unknown = [](const Device& device) { return !device.fault.empty(); };
    if (!driver_faults().empty() || std::ranges::any_of(inspector_->inventory().devices, is_unknown))
      co_await rediscover();
    if (!inspector_) continue;
    TaskGroup looks(loop_);
    for (const Device& device : inspector_->inventory().devices) {
      if (standings_[device.id].state == DeviceState::quarantined) {
        start_check(device);
      } else {
        looks.spawn_isolated("a look at " + device.name, look_at(inspector_, device));
      }
    }
    co_await looks.join();
  }
}

/// Takes no lock unless something is wrong, so that no runner is withdrawn for it.
Task<> DeviceManager::look_at(SharedInspector inspector, Device device) {
  const devices::Reading reading = co_await devices::take_reading(inspector->settings(), device);
  readings_[device.id] = reading;
  if (inspector != inspector_) co_return;
  const devices::Standing& standing = standings_[device.id] = inspector->ledger().standing(device);
  if (standing.state == DeviceState::free &&
      !devices::find_complaint(device, reading, standing.mark, inspector->settings().health).empty())
    start_check(device);
}

Task<> DeviceManager::rediscover() {
  const SharedInspector earlier = inspector_;
  devices::Inventory inventory = co_await devices::discover(earlier->settings());
  if (earlier != inspector_) co_return;
  const bool is_mended = !earlier->inventory().faults.empty() && inventory.faults.empty();
  inspector_ = std::make_shared<const devices::Inspector>(earlier->settings(), std::move(inventory), earlier->ledger());
  refresh();
  if (!is_mended) co_return;
  log_info("the driver works again");
  hardware_changed.notify_all();
}

Capacity DeviceManager::capacity_for(const config::Pool& pool) const {
  if (pool.devices.count == 0) return {};
  if (!inspector_)
    return {0, "this runner has devices and the daemon knows of none; run `harrier reload`", Capacity::Cause::fault};
  const devices::Inventory& inventory = inspector_->inventory();
  const std::vector<Device> candidates = pool.devices.candidates(inventory);
  std::vector<Device> free;
  std::vector<Device> healthy;
  std::vector<Device> wanted;
  for (const Device& device : inventory.devices) {
    const devices::Standing& standing = standings_.at(device.id);
    if (standing.state == DeviceState::free && vouched_.contains(device.id)) free.push_back(device);
    if (!standing.mark.quarantine.empty() || std::ranges::count(candidates, device.id, &Device::id) == 0) continue;
    healthy.push_back(device);
    if (!standing.mark.drained) wanted.push_back(device);
  }
  const auto count = static_cast<std::size_t>(pool.devices.count);
  const std::string others = devices::describe_standings(inspector_->ledger(), candidates);
  if (devices::choose_devices(healthy, count).empty()) {
    const std::string why = !inventory.faults.empty() ? join(inventory.faults, "; ")
                            : others.empty()          ? "see `harrier devices`"
                                                      : others;
    return {0, fmt::format("its jobs need {} healthy device(s): {}", count, why), Capacity::Cause::fault};
  }
  if (devices::choose_devices(wanted, count).empty())
    return {0, others + "; `harrier resume` ends that", Capacity::Cause::drained};

  for (const auto& [name, request] : gathering_for_) {
    if (!pool.on_demand && compete(request, pool.devices))
      return {0, "its devices are being gathered for a job of the pool " + name};
  }
  // A job that has begun comes first, whether it is about to take its devices or waits for them.
  for (const devices::Claimant& waiter : inspector_->ledger().line_for(candidates)) {
    if (promises_.must_wait(waiter.owner, inventory, standings_))
      return {0, "a job that has begun waits for these devices; " + others};
  }
  free = promises_.unpromised(std::move(free), inventory, standings_);
  std::erase_if(free,
                [&](const Device& device) { return std::ranges::count(candidates, device.id, &Device::id) == 0; });
  return {devices::count_leases(free, count),
          fmt::format("waiting for {} free device(s){}{}", count,
                      others.empty() ? ", which are set aside for other runners" : "; ", others)};
}

void DeviceManager::prepare_job(const JobPlace& job, link::Assignment& assignment) const {
  if (!inspector_) return;
  assignment.devices =
      devices::Claim{inspector_->settings(), inspector_->inventory(), job.pool.devices, state_.device_marks()};
}

void DeviceManager::begin_job(const JobPlace& job) {
  if (job.pool.devices.count == 0) return;
  promises_.begin_job(job.folder.path().string(), job.pool.devices, job.is_adopted);
  refresh();
}

void DeviceManager::end_steps(const JobPlace& job) {
  if (!promises_.has_job(job.folder.path().string())) return;
  promises_.end_steps(job.folder.path().string());
  refresh();
}

Task<> DeviceManager::end_job(JobPlace job, bool /*lost*/) {
  if (!promises_.end_job(job.folder.path().string()) || !inspector_) co_return;
  refresh();
  // One that has just failed gets its reset at once.
  for (const Device& device : inspector_->inventory().devices) {
    const devices::Standing& standing = standings_[device.id];
    const bool has_reset = !device.reset_command.empty() || !inspector_->settings().health.reset_command.empty();
    if (has_reset && standing.claimant && standing.claimant->owner == job.folder.path()) start_check(device);
  }
}

void DeviceManager::reserve(const fs::path& owner, const devices::Request& request) {
  if (request.count == 0) return;
  promises_.reserve(owner.string(), request);
  refresh();
}

void DeviceManager::release(const fs::path& owner) {
  if (promises_.release(owner.string())) on_change_();
}

void DeviceManager::gather_for(std::map<std::string, devices::Request> pools) {
  const bool is_same = std::ranges::equal(
      pools, gathering_for_, [](const auto& left, const auto& right) { return left.first == right.first; });
  gathering_for_ = std::move(pools);
  if (!is_same) on_change_();
}

bool DeviceManager::compete(const devices::Request& left, const devices::Request& right) const {
  if (!inspector_ || left.count == 0 || right.count == 0) return false;
  return !right.candidates({.devices = left.candidates(inspector_->inventory())}).empty();
}

std::vector<DeviceStatus> DeviceManager::devices() const {
  std::vector<DeviceStatus> all;
  if (!inspector_) return all;
  for (const Device& device : inspector_->inventory().devices) {
    all.push_back({device, inspector_->ledger().standing(device),
                   readings_.contains(device.id) ? readings_.at(device.id) : devices::Reading()});
  }
  return all;
}

std::map<std::string, devices::Mark> DeviceManager::marks() const {
  std::map<std::string, devices::Mark> all;
  if (!inspector_) return all;
  for (const Device& device : inspector_->inventory().devices) all[device.name] = standings_.at(device.id).mark;
  return all;
}

void DeviceManager::freshen_readings() {
  if (!inspector_ || !is_running_ || SteadyClock::now() < next_freshening_) return;
  next_freshening_ = SteadyClock::time_point::max();
  tasks_.spawn_isolated("a reading of the devices", read_all_devices(inspector_));
}

Task<> DeviceManager::read_all_devices(SharedInspector inspector) {
  std::vector<Device> wanted = inspector->inventory().devices;
  // One that hangs would cost the readings of all, and one that is drained may be under repair.
  std::erase_if(wanted, [&inspector](const Device& device) {
    const devices::Mark mark = inspector->ledger().mark(device);
    return mark.drained || !mark.quarantine.empty() || !device.fault.empty();
  });
  std::vector<devices::Reading> readings;
  try {
    if (!wanted.empty()) readings = co_await devices::take_readings(inspector->settings(), wanted);
  } catch (const Error& error) {
    log_debug("{}", error.what());
  }
  for (std::size_t at = 0; at < readings.size(); ++at) readings_[wanted.at(at).id] = readings[at];
  next_freshening_ = SteadyClock::now() + std::chrono::seconds(3);
}

std::vector<std::string> DeviceManager::driver_faults() const {
  return inspector_ ? inspector_->inventory().faults : std::vector<std::string>();
}

const Device& DeviceManager::find(const std::string& name) const {
  const Device* device = inspector_ ? inspector_->inventory().find(name) : nullptr;
  if (device == nullptr)
    throw UsageError("there is no device named '{}' that a pool could lease; see `harrier devices`", name);
  return *device;
}

void DeviceManager::drain(const std::string& name) {
  const Device& device = find(name);
  devices::Mark mark = inspector_->ledger().mark(device);
  mark.drained = true;
  inspector_->ledger().set_mark(device, mark);
  refresh();
}

void DeviceManager::resume(const std::string& name) {
  const Device& device = find(name);
  const devices::Mark mark = inspector_->ledger().mark(device);
  if (!mark.drained && mark.quarantine.empty()) return;
  inspector_->pardon(device);
  vouched_.erase(device.id);
  refresh();
}

}  // namespace harrier::daemon
