#include "daemon/on_demand_pool.hpp"

#include <algorithm>
#include <set>

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "daemon/enrolment.hpp"

namespace harrier::daemon {

using namespace std::chrono_literals;

OnDemandPool::OnDemandPool(OnDemandParts* parts, std::string name)
    : parts_(*parts),
      site_(*parts->site),
      settings_{.name = name},
      listener_(&site_, std::move(name),
                {.capacity = std::bind_front(&OnDemandPool::capacity, this),
                 .on_demand = std::bind_front(&OnDemandPool::take_demand, this)}),
      tasks_(site_.loop()) {
  update();
  for (JitRecord& record : site_.state().jit_records()) {
    if (iequals(record.pool, settings_.name)) add_runner(std::move(record), 0);
  }
}

void OnDemandPool::update() {
  is_configured_ = false;
  for (const Pool& pool : site_.config().pools) {
    if (!pool.on_demand || !iequals(pool.name, settings_.name)) continue;
    settings_ = pool;
    is_configured_ = true;
  }
  contender.devices = settings_.devices.count;
  contender.patience = settings_.demand.patience;
  next_attempt_ = {};
  updated_.notify_all();
}

Task<> OnDemandPool::run() {
  return tasks_.run(serve());
}

Task<> OnDemandPool::serve() {
  for (;;) {
    while (is_configured_) {
      // A reload may bring another token, name or labels.
      Task<bool> listening = race(listener_.listen(parts_.client.value(), spec()), site_.reconfigured.wait());
      co_await std::move(listening);
    }
    take_demand({});
    while (!is_configured_ && !runners_.empty()) co_await updated_.wait();
    if (!is_configured_ && parts_.client) co_await listener_.remove_set(*parts_.client);
    if (!is_configured_) co_return;
  }
}

protocol::ScaleSetSpec OnDemandPool::spec() const {
  return {.name = settings_.demand.scale_set.empty() ? name_on_this_host(settings_.name) : settings_.demand.scale_set,
          .group = settings_.runner_group,
          .labels = settings_.all_labels()};
}

int OnDemandPool::capacity() const {
  const Room& room = site_.room_for(settings_);
  return room.jobs > 0 || room.cause == Room::Cause::in_use ? settings_.runners : 0;
}

void OnDemandPool::take_demand(const protocol::Demand& demand) {
  assigned_jobs_ = demand.assigned_jobs;
  for (JitRunner& runner : runners_) runner.note(demand);
  for (const std::int64_t id : demand.completed) ended_unannounced_.erase(id);
  int surplus = -shortfall();
  // The newest are the least likely to have a job on its way.
  for (auto runner = runners_.rbegin(); runner != runners_.rend(); ++runner) {
    if (runner->is_counted() && !runner->has_taken_a_job()) runner->set_surplus(surplus-- > 0);
  }
  parts_.changed.notify_all();
}

int OnDemandPool::shortfall() const {
  return assigned_jobs_ -
         static_cast<int>(std::ssize(ended_unannounced_) + std::ranges::count_if(runners_, &JitRunner::is_counted));
}

bool OnDemandPool::wants_a_runner() {
  // Word of a job's end is lost with a session.
  std::erase_if(ended_unannounced_, [](const auto& entry) { return elapsed_since(entry.second) > 15s; });
  // A Slurm job that has done its work is no longer the pool's concern, though it may be in the queue.
  const auto live = settings_.slurm ? std::ranges::count_if(runners_, &JitRunner::is_counted) : std::ssize(runners_);
  const bool wants = is_configured_ && listener_.set_id() != 0 && shortfall() > 0 && live < capacity() &&
                     SteadyClock::now() >= next_attempt_;
  if (!std::exchange(is_in_line_, wants)) {
    contender.since = SteadyClock::now();
    contender.overtaken = 0;
  }
  return wants;
}

void OnDemandPool::start_runner() {
  // A slot has a work folder and a job user, which its runners inherit.
  constexpr std::size_t mark_length = 6;
  std::string slot;
  std::set<std::string_view> taken;
  for (const JitRunner& runner : runners_) taken.insert(runner.record().slot);
  for (int number = 1; slot.empty() || taken.contains(slot); ++number)
    slot = name_on_this_host(settings_.name, number, mark_length + 1);
  add_runner({.name = slot + '-' + make_uuid().substr(0, mark_length), .slot = slot, .pool = settings_.name},
             listener_.set_id());
}

void OnDemandPool::add_runner(JitRecord record, std::int64_t set) {
  const bool is_slurms = set == 0 ? !record.slurm_job.empty() : settings_.slurm.has_value();
  std::unique_ptr<Berth> berth =
      is_slurms ? make_slurm_berth(&site_, &parts_.slurm, settings_.slurm.value_or(SlurmSettings()))
                : make_local_berth(&site_, settings_, record);
  runners_.emplace_back(&site_, &parts_.client, std::move(record), std::move(berth), settings_.demand.idle_limit);
  tasks_.spawn_isolated("a runner of the pool " + settings_.name, see_out(std::prev(runners_.end()), set));
}

Task<> OnDemandPool::see_out(std::list<JitRunner>::iterator runner, std::int64_t set) {
  const std::optional<protocol::ServiceError> failure = co_await runner->run(set);
  if (failure) {
    if (std::exchange(failure_, failure->what()) != failure->what())
      log_error("the pool {}: {}", settings_.name, failure_);
    next_attempt_ = SteadyClock::now() + fruitless_.next_wait(failure->retry_after);
  } else if (runner->has_taken_a_job()) {
    failure_.clear();
    fruitless_.reset();
  }
  if (runner->has_taken_a_job() && !runner->is_completed())
    ended_unannounced_[runner->record().id] = SteadyClock::now();
  if (runner->may_be_left())
    tasks_.spawn_isolated("an unused runner's removal", remove_left_runner(&site_, &parts_.client, runner->record()));
  runners_.erase(runner);
  updated_.notify_all();
  parts_.changed.notify_all();
}

PoolStatus OnDemandPool::status() const {
  PoolStatus status{.name = settings_.name,
                    .scale_set = spec().name,
                    .labels = settings_.all_labels(),
                    .state = listener_.state(),
                    .reason = listener_.reason(),
                    .assigned_jobs = assigned_jobs_,
                    .capacity = is_configured_ ? capacity() : 0};
  if (status.state != RunnerState::idle) return status;
  const Room& room = site_.room_for(settings_);
  if (!is_configured_) {
    status.state = RunnerState::drained;
    status.reason = "the configuration no longer asks for it";
  } else if (room.jobs == 0 && (room.cause != Room::Cause::in_use || is_in_line_)) {
    status.state = state_without(room);
    status.reason = room.reason;
  } else if (!failure_.empty() && std::ranges::none_of(runners_, &JitRunner::has_taken_a_job)) {
    if (assigned_jobs_ > 0) status.state = RunnerState::refused;
    status.reason = failure_;
  }
  return status;
}

std::vector<RunnerStatus> OnDemandPool::runners() const {
  std::vector<RunnerStatus> all;
  for (const JitRunner& runner : runners_) {
    all.push_back(runner.status());
    all.back().url = site_.config().github.url;
    all.back().labels = settings_.all_labels();
  }
  return all;
}

}  // namespace harrier::daemon
