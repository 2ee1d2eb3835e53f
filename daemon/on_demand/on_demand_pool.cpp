#include "daemon/on_demand/on_demand_pool.hpp"

#include <algorithm>
#include <set>

#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "daemon/runners/runner_admin.hpp"

namespace harrier::daemon {

using namespace std::chrono_literals;

/// Of the random end of a runner's name.
constexpr std::size_t mark_length = 6;

OnDemandPool::OnDemandPool(const Loop& loop, const StateFolder* state, const Settings* settings, Intake* intake,
                           Connections* connections, const std::optional<protocol::ScaleSetClient>* client,
                           MakeLauncher make_launcher, Notifier* wishes, std::string name)
    : state_(*state),
      settings_(*settings),
      intake_(*intake),
      connections_(*connections),
      client_(*client),
      make_launcher_(std::move(make_launcher)),
      wishes_(*wishes),
      pool_{.name = name},
      listener_(state, intake, std::move(name),
                {.capacity = std::bind_front(&OnDemandPool::capacity, this),
                 .on_demand = std::bind_front(&OnDemandPool::take_demand, this)}),
      tasks_(loop) {
  update();
  for (JitRecord& record : state_.jit_records()) {
    if (iequals(record.pool, pool_.name)) add_runner(std::move(record), 0);
  }
}

void OnDemandPool::update() {
  is_configured_ = false;
  for (const config::Pool& pool : settings_.config().pools) {
    if (!pool.on_demand || !iequals(pool.name, pool_.name)) continue;
    pool_ = pool;
    is_configured_ = true;
  }
  waiting.devices = pool_.devices.count;
  waiting.patience = pool_.demand.patience;
  next_attempt_ = {};
  updated_.notify_all();
}

Task<> OnDemandPool::run() {
  tasks_.spawn(follow_refusals());
  return tasks_.run(serve());
}

Task<> OnDemandPool::follow_refusals() {
  for (;;) {
    Task<> following = connections_.versions().follow(any_runner());
    co_await std::move(following);
    // A reload counts as a change of the version.
    if (!is_in_doubt_) {
      Task<bool> due = doubted_.wait_for(refusal_ ? refusal_->wait : Duration(1h));
      std::optional<bool> was_doubted;
      co_await race(store_result(std::move(due), &was_doubted), connections_.versions().changed.wait());
    }
    const bool is_due = std::exchange(is_in_doubt_, false) || refusal_;
    if (is_due && is_configured_ && client_ && listener_.set_id() != 0) co_await try_a_runner();
  }
}

Task<> OnDemandPool::try_a_runner() {
  const std::string slot = name_on_this_host(pool_.name, 0, mark_length + 1);
  const JitRecord record{.name = slot + '-' + make_uuid().substr(0, mark_length), .slot = slot, .pool = pool_.name};
  const std::string version = connections_.versions().reported_by(any_runner());
  try {
    co_await try_out_runner(&state_, &connections_, client_.value(), listener_.set_id(), record);
    trials_ = {};
    set_refusal(std::nullopt);
  } catch (const protocol::ServiceError& error) {
    const bool is_version = error.kind == protocol::ServiceError::Kind::version_refused;
    if (is_version) connections_.versions().note_refusal(any_runner());
    if (!error.may_pass()) {
      set_refusal(is_version ? judge_failure(error, version, trials_)
                             : RunnerFailure{RunnerState::refused, error.what(), trials_.refusals.next_wait()});
    }
  } catch (const Error& error) {
    log_warning("the pool {}: {}", pool_.name, error.what());
  }
  if (is_folder(state_.jit_runner(record.name).path()))
    tasks_.spawn_isolated("a tried runner's removal", remove_left_runner(&state_, &client_, record));
  is_in_doubt_ = is_in_doubt_ || (refusal_ && version != connections_.versions().reported_by(any_runner()));
}

void OnDemandPool::set_refusal(std::optional<RunnerFailure> refusal) {
  if (refusal && !refusal_) log_error("the pool {} takes no more jobs: {}", pool_.name, refusal->reason);
  if (!refusal && refusal_) {
    log_info("the pool {}: the server takes its runners again", pool_.name);
    failure_.clear();
    next_attempt_ = {};
  }
  refusal_ = std::move(refusal);
  intake_.reconsider();
}

Task<> OnDemandPool::serve() {
  for (;;) {
    while (is_configured_) {
      // A reload may bring another token, name or labels.
      Task<bool> listening = race(listener_.listen(client_.value(), spec()), settings_.changed.wait());
      co_await std::move(listening);
    }
    take_demand({});
    while (!is_configured_ && !runners_.empty()) co_await updated_.wait();
    if (!is_configured_ && client_) co_await listener_.remove_set(*client_);
    if (!is_configured_) co_return;
  }
}

protocol::ScaleSetSpec OnDemandPool::spec() const {
  return {.name = pool_.demand.scale_set.empty() ? name_on_this_host(pool_.name) : pool_.demand.scale_set,
          .group = pool_.runner_group,
          .labels = pool_.all_labels()};
}

int OnDemandPool::capacity() const {
  const Capacity& capacity = intake_.capacity_for(pool_);
  return !refusal_ && (capacity.jobs > 0 || capacity.cause == Capacity::Cause::in_use) ? pool_.runners : 0;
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
  wishes_.notify_all();
}

int OnDemandPool::shortfall() const {
  return assigned_jobs_ -
         static_cast<int>(std::ssize(ended_unannounced_) + std::ranges::count_if(runners_, &JitRunner::is_counted));
}

bool OnDemandPool::wants_a_runner() {
  // Word of a job's end is lost with a session.
  std::erase_if(ended_unannounced_, [](const auto& entry) { return elapsed_since(entry.second) > 15s; });
  // A Slurm job that has done its work is no longer the pool's concern, though it may be in the queue.
  const auto live = pool_.slurm ? std::ranges::count_if(runners_, &JitRunner::is_counted) : std::ssize(runners_);
  const bool wants = is_configured_ && listener_.set_id() != 0 && shortfall() > 0 && live < capacity() &&
                     SteadyClock::now() >= next_attempt_;
  if (!std::exchange(is_in_line_, wants)) {
    waiting.since = SteadyClock::now();
    waiting.overtaken = 0;
  }
  return wants;
}

void OnDemandPool::start_runner() {
  // A slot has a work folder and a job user, which its runners inherit.
  std::string slot;
  std::set<std::string_view> taken;
  for (const JitRunner& runner : runners_) taken.insert(runner.record().slot);
  for (int number = 1; slot.empty() || taken.contains(slot); ++number)
    slot = name_on_this_host(pool_.name, number, mark_length + 1);
  add_runner({.name = slot + '-' + make_uuid().substr(0, mark_length), .slot = slot, .pool = pool_.name},
             listener_.set_id());
}

void OnDemandPool::add_runner(JitRecord record, std::int64_t set) {
  config::Pool pool = pool_;
  // One that an earlier daemon started stays where it is.
  if (set == 0)
    pool.slurm = record.slurm_job.empty() ? std::nullopt : std::optional(pool_.slurm.value_or(config::SlurmSettings()));
  std::unique_ptr<RunnerLauncher> launcher = make_launcher_(pool, record);
  runners_.emplace_back(&state_, &client_, std::move(record), std::move(launcher), pool_.demand.idle_limit);
  tasks_.spawn_isolated("a runner of the pool " + pool_.name, see_out(std::prev(runners_.end()), set));
}

Task<> OnDemandPool::see_out(std::list<JitRunner>::iterator runner, std::int64_t set) {
  const std::optional<protocol::ServiceError> failure = co_await runner->run(set);
  if (failure) {
    if (std::exchange(failure_, failure->what()) != failure->what()) log_error("the pool {}: {}", pool_.name, failure_);
    next_attempt_ = SteadyClock::now() + fruitless_.next_wait(failure->retry_after);
    is_in_doubt_ = is_in_doubt_ || (!refusal_ && !failure->may_pass() && !runner->has_idled());
    if (is_in_doubt_) doubted_.notify_all();
  } else if (runner->has_taken_a_job()) {
    failure_.clear();
    fruitless_.reset();
  }
  if (runner->has_taken_a_job() && !runner->is_completed())
    ended_unannounced_[runner->record().id] = SteadyClock::now();
  if (runner->may_be_left())
    tasks_.spawn_isolated("an unused runner's removal", remove_left_runner(&state_, &client_, runner->record()));
  runners_.erase(runner);
  updated_.notify_all();
  wishes_.notify_all();
}

PoolStatus OnDemandPool::status() const {
  PoolStatus status{.name = pool_.name,
                    .scale_set = spec().name,
                    .labels = pool_.all_labels(),
                    .state = listener_.state(),
                    .reason = listener_.reason(),
                    .assigned_jobs = assigned_jobs_,
                    .capacity = is_configured_ ? capacity() : 0,
                    .runner_version = connections_.versions().reported_by(any_runner())};
  if (status.state != RunnerState::idle) return status;
  const Capacity& capacity = intake_.capacity_for(pool_);
  if (!is_configured_) {
    status.state = RunnerState::drained;
    status.reason = "the configuration no longer asks for it";
  } else if (refusal_) {
    status.state = refusal_->state;
    status.reason = refusal_->reason;
  } else if (capacity.jobs == 0 && (capacity.cause != Capacity::Cause::in_use || is_in_line_)) {
    status.state = state_without(capacity);
    status.reason = capacity.reason;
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
    all.back().url = settings_.server_of(any_runner()).url;
    all.back().labels = pool_.all_labels();
  }
  return all;
}

}  // namespace harrier::daemon
