#include "daemon/on_demand/demand_listener.hpp"

#include "base/log.hpp"

namespace harrier::daemon {

using namespace std::chrono_literals;
using protocol::ScaleSetClient;
using protocol::ServiceError;

DemandListener::DemandListener(const StateFolder* state, Intake* intake, std::string pool, Handlers handlers)
    : state_folder_(*state), intake_(*intake), pool_(std::move(pool)), handlers_(std::move(handlers)) {
  for (ScaleSetRecord& record : state_folder_.scale_sets()) {
    if (iequals(record.pool, pool_)) record_ = std::move(record);
  }
}

Task<> DemandListener::listen(ScaleSetClient client, protocol::ScaleSetSpec spec) {
  Task<> listening = finally(keep_listening(&client, std::move(spec)), close(&client));
  co_await std::move(listening);
}

Task<> DemandListener::keep_listening(const ScaleSetClient* client, protocol::ScaleSetSpec spec) {
  for (int hasty_polls = 0;;) {
    Duration wait{};
    const SteadyClock::time_point start = SteadyClock::now();
    try {
      if (!is_open_) co_await open(client, spec);
      co_await poll_once();
      backoff_.reset();
      // A server that repeats itself at once, for ever, must not be asked at full speed.
      hasty_polls = elapsed_since(start) < 100ms ? hasty_polls + 1 : 0;
      if (hasty_polls > 100) wait = 1s;
    } catch (const ServiceError& error) {
      wait = note_failure(error);
    } catch (const Error& error) {
      wait = note_failure({ServiceError::Kind::rejected, error.what()});
    }
    if (wait != Duration()) co_await sleep_for(wait);
  }
}

Duration DemandListener::note_failure(const ServiceError& error) {
  using Kind = ServiceError::Kind;
  const bool was_open = std::exchange(is_open_, is_open_ && error.may_pass());
  const RunnerState before = state_;
  state_ = error.kind == Kind::transient   ? RunnerState::unreachable
           : error.kind == Kind::untrusted ? RunnerState::untrusted_certificate
           : error.kind == Kind::conflict  ? RunnerState::session_conflict
           : was_open                      ? RunnerState::connecting
                                           : RunnerState::refused;
  reason_ = error.what();
  if (error.kind == Kind::conflict) reason_ += "; a scale set serves one daemon, so give each host its own scale_set";
  if (state_ != before) log_error("the pool {}: {}", pool_, reason_);
  // Each new attempt after a refusal spends some of the REST API's rate limit.
  return backoff_.next_wait(error.retry_after) * (state_ == RunnerState::refused ? 10 : 1);
}

Task<> DemandListener::open(const ScaleSetClient* client, protocol::ScaleSetSpec spec) {
  co_await close(client);
  const std::int64_t id = co_await client->ensure_set(spec);
  if (record_.id != id) co_await remove_set(*client);
  record_ = {.pool = pool_, .url = client->url(), .id = id, .session = record_.session};
  state_folder_.save_scale_set(record_);
  session_.emplace(*client, id);
  protocol::Demand demand;
  // A session that nobody knows of would lock the pool out until it expires.
  co_await with_grace(open_session(&demand), 3s);
  is_open_ = true;
  log_info("the pool {}: listening for jobs as the scale set {}", pool_, spec.name);
  handlers_.on_demand(demand);
}

Task<> DemandListener::open_session(protocol::Demand* demand) {
  *demand = co_await session_.value().open();
  record_.session = session_.value().id();
  state_folder_.save_scale_set(record_);
}

Task<> DemandListener::poll_once() {
  co_await session_->settle();
  state_ = RunnerState::idle;
  reason_.clear();
  const int capacity = handlers_.capacity();
  std::optional<std::optional<protocol::Demand>> reply;
  Task<bool> polling = race(store_result(session_->poll(capacity), &reply), wait_for_other_capacity(capacity));
  co_await std::move(polling);
  if (reply && *reply) handlers_.on_demand(**reply);
}

Task<> DemandListener::wait_for_other_capacity(int capacity) {
  while (handlers_.capacity() == capacity) co_await intake_.changed.wait();
}

/// Also the session of an earlier daemon, which would be in the way until it expires.
Task<> DemandListener::close(const ScaleSetClient* client) {
  is_open_ = false;
  if (record_.session.empty() || !iequals(record_.url, client->url())) co_return;
  try {
    const bool is_closed = co_await with_timeout(client->close_session(record_.id, record_.session), 3s);
    if (!is_closed) co_return;
    record_.session.clear();
    state_folder_.save_scale_set(record_);
  } catch (const Error& error) {
    log_debug("the pool {}: {}", pool_, error.what());
  }
}

Task<> DemandListener::remove_set(ScaleSetClient client) {
  if (record_.id == 0) co_return;
  try {
    if (!iequals(record_.url, client.url())) throw Error("the configuration names another URL");
    co_await close(&client);
    co_await client.remove_set(record_.id);
  } catch (const Error& error) {
    log_warning("the old scale set of the pool {} stays at {}: {}", pool_, record_.url, error.what());
  }
  record_ = {};
  state_folder_.forget_scale_set(pool_);
}

}  // namespace harrier::daemon
