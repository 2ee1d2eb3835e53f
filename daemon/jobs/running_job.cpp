#include "daemon/jobs/running_job.hpp"

#include "base/log.hpp"
#include "daemon/jobs/lost_job.hpp"
#include "daemon/service/service_manager.hpp"
#include "protocol/job/run_service.hpp"

namespace harrier::daemon {
namespace {

void relay_worker_log(const std::string& runner_name, const fs::path& file) {
  constexpr std::size_t most_relayed = 64 << 10;
  if (!is_file(file)) return;
  for (const std::string& line : split_list(read_at(open_for_reading(file).get(), 0, most_relayed), "\n"))
    write_log(contains(line, "Z debug: ") ? LogLevel::debug : LogLevel::warning, runner_name + ": worker: " + line);
}

}  // namespace

RunningJob::RunningJob(std::unique_ptr<WorkerHandle> worker, JobPlace place, std::vector<ResourceManager*> managers,
                       TotalsByPool* totals, RunningJobs* running, config::WorkerLimits limits,
                       RunHook run_completed_hook)
    : worker_(std::move(worker)),
      place_(std::move(place)),
      managers_(std::move(managers)),
      totals_(*totals),
      running_(*running),
      watch_(limits),
      run_completed_hook_(std::move(run_completed_hook)),
      awaits_start_(!place_.is_adopted) {
  place_.log_copy = record().log_copy;
  for (ResourceManager* manager : managers_) manager->begin_job(place_);
  running_[place_.runner_name] = this;
  if (place_.is_adopted && place_.folder.load_hold()) worker_->held.set();
}

RunningJob::~RunningJob() {
  std::erase_if(running_, [this](const auto& entry) { return entry.second == this; });
}

Task<> RunningJob::follow_hold() {
  co_await worker_->held.wait();
  reported_at_ = WallClock::now();
  held_until = place_.folder.load_hold().value_or(WallClock::now());
  log_info("{}: the job '{}' has failed, and is held for `harrier shell`", place_.runner_name,
           record().ticket.display_name);
  held.set();
  co_await sleep_for(std::max(std::chrono::ceil<Duration>(held_until - WallClock::now()), Duration()));
  watch_.note_cancellation({});
}

Task<> RunningJob::see_out(protocol::Connection connection, protocol::Session* session) {
  const Loop loop = co_await current_loop;
  const std::string& name = place_.runner_name;
  if (std::exchange(awaits_start_, false)) {
    try {
      co_await service::move_to_scope(record().worker_pid, name);
    } catch (const Error& error) {
      log_warning("{}: the job stays in the service's cgroup: {}", name, error.what());
    }
    worker_->send({.kind = link::WorkerOrder::Kind::start});
  }
  TaskGroup locking(loop);
  locking.spawn(follow_hold());
  if (record().ticket.is_legacy) {
    lock_.emplace(std::bind_front(&protocol::Session::renew_request, session, record().ticket));
    locking.spawn(keep_lock());
  }
  locking.spawn(announce_lock(lock_ ? &lock_->held : &renewed));
  locking.spawn(follow_steps());
  std::optional<std::string> why_ended;
  Task<> waiting = locking.run(store_result(wait_or_end(connection), &why_ended));
  co_await std::move(waiting);
  relay_worker_log(name, place_.folder.worker_log());
  const bool has_died = is_file(place_.folder.job_record_file());
  const bool was_held = place_.folder.load_hold().has_value();
  const bool lost = has_died && !was_held;
  if (worker_->was_reached()) place_.ended_at = WallClock::now();
  // An adopted worker that ended before it was reached has said nothing.
  const link::WorkerNews& news = worker_->news();
  const std::string result = lost                      ? "lost"
                             : was_held                ? "failed"
                             : news.conclusion.empty() ? "unknown"
                                                       : news.conclusion;
  place_.result = result;
  place_.host_fault = news.host_fault;
  place_.was_refused = news.was_refused;
  place_.warm = news.warm;
  totals_[place_.pool.name].add_warm_starts(place_.pool.warm, news.warm);
  totals_[place_.pool.name].add(
      result, std::chrono::duration_cast<Duration>(reported_at_.value_or(WallClock::now()) - record().started_at));
  if (!lost) {
    log_info("{}: the job '{}' ended: {}", name, record().ticket.display_name, result);
    co_await finish_request(session, news.conclusion);
    co_await release(has_died);
    // In this order, or a crash between the two would have the job failed a second time.
    if (has_died) remove_tree(place_.folder.job_record_file());
    if (was_held) remove_tree(place_.folder.hold_file());
    co_return;
  }
  const std::optional<int> code = worker_->exit_code();
  const std::string how = !why_ended.value().empty() ? why_ended.value()
                          : !code                    ? "ended while the daemon was away, perhaps in a reboot"
                          : *code > 128              ? fmt::format("was killed by signal {}", *code - 128)
                                                     : fmt::format("exited with code {}", *code);
  place_.host_fault = fmt::format("The runner's worker process {} before the job was complete.", how);
  TaskGroup both(loop);
  both.spawn(fail_job(std::move(connection), name, record(), place_.host_fault));
  both.spawn(clean_up_after_loss());
  co_await both.join();
  co_await finish_request(session, "failed");
  remove_tree(place_.folder.job_record_file());
}

Task<std::string> RunningJob::wait_or_end(protocol::Connection connection) {
  std::optional<std::string> reason;
  Task<bool> waiting = race(worker_->wait_for_end(), store_result(watch_worker(std::move(connection)), &reason));
  co_await std::move(waiting);
  if (!reason) co_return std::string();
  worker_->kill();
  // One that is stuck in the kernel is left behind.
  co_await with_timeout(worker_->wait_for_end(), std::chrono::seconds(10));
  co_return *reason;
}

Task<std::string> RunningJob::watch_worker(protocol::Connection connection) {
  for (;;) {
    co_await sleep_for(watch_.interval());
    if (watch_.is_in_doubt() && !lock_) co_await with_timeout(ask_if_wanted(connection), std::chrono::seconds(10));
    const std::string reason = watch_.look(worker_->owes_answer(), worker_->news().is_past_steps && !held.is_set());
    if (!reason.empty()) co_return reason;
    worker_->ping();
  }
}

/// That also keeps the job's lock for a worker which is only slow.
Task<> RunningJob::ask_if_wanted(protocol::Connection connection) {
  const protocol::RunService service(connection, record().ticket);
  try {
    co_await service.renew();
  } catch (const protocol::ServiceError& error) {
    if (error.kind == protocol::ServiceError::Kind::not_found) watch_.note_cancellation({});
  }
}

void RunningJob::cancel(Duration grace) {
  watch_.note_cancellation(grace);
  worker_->send({.kind = link::WorkerOrder::Kind::cancel, .grace = grace});
}

void RunningJob::cancel_for_operator() {
  // As long as the least that a server gives.
  constexpr Duration grace = std::chrono::seconds(45);
  log_info("{}: the operator cancels the job '{}'", place_.runner_name, record().ticket.display_name);
  watch_.note_cancellation(grace);
  worker_->send({.kind = link::WorkerOrder::Kind::cancel, .grace = grace, .is_operators = true});
}

void RunningJob::check_lock() {
  if (lock_) return lock_->check();
  worker_->send({.kind = link::WorkerOrder::Kind::check_lock});
}

Task<> RunningJob::keep_lock() {
  const std::string reason = co_await lock_->keep();
  log_info("{}: the server has no such job any more: {}", place_.runner_name, reason);
  watch_.note_cancellation({});
  worker_->send({.kind = link::WorkerOrder::Kind::lock_lost});
}

Task<> RunningJob::announce_lock(Event* is_held) {
  co_await is_held->wait();
  worker_->send({.kind = link::WorkerOrder::Kind::lock_held});
}

Task<> RunningJob::follow_steps() {
  co_await worker_->past_steps.wait();
  past_steps.set();
  for (ResourceManager* manager : managers_) manager->end_steps(place_);
}

Task<> RunningJob::finish_request(protocol::Session* session, std::string conclusion) {
  if (!record().ticket.is_legacy || record().ticket.legacy.takes_events()) co_return;
  if (conclusion.empty()) conclusion = "abandoned";
  try {
    co_await session->finish_request(record().ticket, std::move(conclusion));
  } catch (const Error& error) {
    log_warning("{}: {}", place_.runner_name, error.what());
  }
}

Task<> RunningJob::clean_up_after_loss() {
  co_await release(true);
  if (!worker_->news().is_past_steps) co_await run_completed_hook_(record().ticket.repository);
}

Task<> RunningJob::release(bool lost) {
  for (ResourceManager* manager : managers_) {
    try {
      co_await manager->end_job(place_, lost);
    } catch (const Error& error) {
      log_warning("{}: {}", place_.runner_name, error.what());
    }
  }
}

}  // namespace harrier::daemon
