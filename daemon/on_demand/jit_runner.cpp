#include "daemon/on_demand/jit_runner.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "daemon/runners/runner_session.hpp"

namespace harrier::daemon {

using namespace std::chrono_literals;
using protocol::ServiceError;

JitRunner::JitRunner(const StateFolder* state, const std::optional<protocol::ScaleSetClient>* client, JitRecord record,
                     std::unique_ptr<RunnerLauncher> launcher, Duration idle_limit)
    : state_(state),
      client_(client),
      record_(std::move(record)),
      launcher_(std::move(launcher)),
      idle_limit_(idle_limit) {}

Task<std::optional<ServiceError>> JitRunner::run(std::int64_t set) {
  std::optional<ServiceError> failure;
  // An earlier daemon ended while it asked for this runner.
  may_be_left_ = set == 0 && record_.id == 0;
  try {
    // A stop waits, so that no Slurm job is left that the record does not name.
    if (set != 0) co_await with_grace(start(set), 5s);
    co_await race(launcher_->run(record_), wait_for_dismissal());
    if (set != 0 && !has_taken_a_job() && !is_surplus_) throw Error(why_unused());
  } catch (const ServiceError& error) {
    failure = error;
    // A request that got no answer may still be carried out.
    may_be_left_ = record_.id == 0 && error.may_pass();
  } catch (const std::exception& error) {
    if (is_cancellation(std::current_exception())) throw;
    failure.emplace(ServiceError::Kind::rejected, error.what());
  }
  co_await clean_up();
  co_return failure;
}

std::string JitRunner::why_unused() const {
  const std::string last = launcher_->status().reason;
  if (is_overdue_) {
    return fmt::format("{} got no job in {} (idle_limit), and was removed{}", record_.name,
                       format_duration(idle_limit_), last.empty() ? "" : ": " + last);
  }
  if (record_.slurm_job.empty()) return fmt::format("the server removed {} before it had a job", record_.name);
  return fmt::format("Slurm job {} ended and took no job; set slurm.log_folder to see why", record_.slurm_job);
}

Task<> JitRunner::start(std::int64_t set) {
  const RunnerFolder folder = state_->jit_runner(record_.name);
  // First, so that whatever the server makes can be found again.
  folder.save_jit_record(record_);
  const protocol::ScaleSetClient client = client_->value();
  protocol::JitRunner made = co_await client.create_runner(set, record_.name);
  record_.id = made.id;
  co_await launcher_->start(std::move(made.config), &record_);
  folder.save_jit_record(record_);
}

/// The registration goes first: only the server knows whether a job is on its way.
Task<> JitRunner::wait_for_dismissal() {
  for (protocol::Backoff backoff({.first_wait = 2s, .longest_wait = 1min});;) {
    // The server may end a job that never got here; the limit then runs anew.
    const std::optional<SteadyClock::time_point> ready = completed_at_ ? completed_at_ : launcher_->ready_since();
    const Duration rest = ready ? idle_limit_ - elapsed_since(*ready) : 5s;
    const bool is_at_work = launcher_->has_taken_a_job() || (is_started_ && !completed_at_);
    is_overdue_ = rest <= Duration();
    if (is_at_work || (!is_overdue_ && (!is_surplus_ || is_started_))) {
      co_await changed_.wait_for(is_at_work ? 1h : rest);
      continue;
    }
    Duration asked_for{};
    try {
      co_await remove_registration();
      if (is_removed_ && !launcher_->has_taken_a_job()) co_return;
    } catch (const ServiceError& error) {
      log_warning("{}", error.what());
      asked_for = error.retry_after;
    }
    co_await sleep_for(backoff.next_wait(asked_for));
  }
}

Task<> JitRunner::remove_registration() {
  if (!*client_)
    throw ServiceError(ServiceError::Kind::rejected, record_.name + " stays registered, for want of a token");
  const protocol::ScaleSetClient client = **client_;
  is_removed_ = co_await client.remove_runner(record_.id, record_.name);
}

Task<> JitRunner::clean_up() {
  // The server forgets by itself a runner that has had its job.
  try {
    if (!is_removed_ && !has_taken_a_job()) co_await remove_registration();
  } catch (const ServiceError& error) {
    log_debug("{}", error.what());
    may_be_left_ = may_be_left_ || error.may_pass();
  }
  try {
    co_await launcher_->clear(record_);
    const RunnerFolder folder = state_->jit_runner(record_.name);
    remove_tree(folder.path());
    if (may_be_left_) folder.save_jit_record(record_);
  } catch (const Error& error) {
    log_warning("{}: {}", record_.name, error.what());
  }
}

namespace {

Task<> check_in_new_runner(const StateFolder* state, Connections* connections, const protocol::ScaleSetClient* client,
                           std::int64_t set, JitRecord* record) {
  const RunnerFolder folder = state->jit_runner(record->name);
  folder.save_jit_record(*record);
  const protocol::JitRunner made = co_await client->create_runner(set, record->name);
  record->id = made.id;
  StoredRunner runner{.registration = protocol::parse_jit_config(made.config), .pool = record->pool};
  runner.registration.github_url = client->url();
  RunnerSession session(connections->for_runner(runner), runner.registration, folder);
  co_await session.check_in();
}

Task<> remove_tried_runner(const StateFolder* state, const protocol::ScaleSetClient* client, const JitRecord* record) {
  std::optional<bool> is_removed;
  try {
    // With no id it goes by its name: a request that got no answer may still have been carried out.
    is_removed = co_await with_timeout(client->remove_runner(record->id, record->name), 3s);
  } catch (const ServiceError& error) {
    log_debug("{}", error.what());
    is_removed = !error.may_pass();
  }
  if (is_removed.value_or(false)) remove_tree(state->jit_runner(record->name).path());
}

}  // namespace

Task<> try_out_runner(const StateFolder* state, Connections* connections, protocol::ScaleSetClient client,
                      std::int64_t set, JitRecord record) {
  co_await finally(check_in_new_runner(state, connections, &client, set, &record),
                   remove_tried_runner(state, &client, &record));
}

Task<> remove_left_runner(const StateFolder* state, const std::optional<protocol::ScaleSetClient>* client,
                          JitRecord record) {
  protocol::Backoff backoff({.first_wait = 1min, .longest_wait = 10min, .patience = 1h});
  for (std::optional<Duration> wait = backoff.next_wait(); wait;) {
    co_await sleep_for(*std::exchange(wait, std::nullopt));
    if (!*client) break;
    try {
      // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): a reload may replace it during the call.
      const protocol::ScaleSetClient current = **client;
      co_await current.remove_runner(record.id, record.name);
    } catch (const ServiceError& error) {
      wait = backoff.wait_before_retry(error);
      if (!wait) log_warning("{}; it stays registered, and offline", error.what());
    }
  }
  remove_tree(state->jit_runner(record.name).path());
}

void JitRunner::set_surplus(bool surplus) {
  if (!is_removed_ && std::exchange(is_surplus_, surplus) != surplus) changed_.notify_all();
}

void JitRunner::note(const protocol::Demand& demand) {
  if (record_.id == 0) return;
  if (std::ranges::count(demand.completed, record_.id) != 0) {
    completed_at_ = SteadyClock::now();
    changed_.notify_all();
  }
  is_started_ = is_started_ || completed_at_ || std::ranges::count(demand.started, record_.id) != 0;
}

RunnerStatus JitRunner::status() const {
  RunnerStatus status = launcher_->status();
  status.name = record_.slot;
  status.pool = record_.pool;
  status.id = record_.id;
  if (is_started_ && status.state != RunnerState::holding) status.state = RunnerState::busy;
  return status;
}

}  // namespace harrier::daemon
