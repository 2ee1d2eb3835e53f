#include "daemon/runners/runner_session.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "protocol/runner/config_refresh.hpp"

namespace harrier::daemon {

using namespace std::chrono_literals;

RunnerSession::RunnerSession(protocol::Connection connection, protocol::Registration registration, RunnerFolder folder)
    : connection_(std::move(connection)), registration_(std::move(registration)), folder_(std::move(folder)) {
  aim(true);
}

void RunnerSession::aim(bool at_migrated_address) {
  protocol::Registration aimed = registration_;
  is_migrated_ = at_migrated_address && aimed.migrated_address;
  if (at_migrated_address && aimed.migrated_address) {
    aimed.group_id = aimed.migrated_address->group_id;
    aimed.pipelines_url = aimed.migrated_address->pipelines_url;
    aimed.broker_url = aimed.migrated_address->broker_url;
  }
  session_ = protocol::Session::create(connection_, aimed);
}

bool RunnerSession::is_outdated() const {
  return handle_ && (has_new_settings_ || handle_->runner_version != connection_.runner_version());
}

void RunnerSession::restore() {
  // Without the file the runner still works: the server lets a session expire.
  try {
    handle_ = folder_.load_session();
  } catch (const Error& error) {
    log_warning("{}: {}; opening a new session", registration_.name, set_aside_if_damaged(error));
  }
  if (!handle_) return;
  aim(handle_->is_migrated);
  session_->resume(*handle_);
}

Task<> RunnerSession::open() {
  return with_grace(open_and_save(), 3s);
}

Task<> RunnerSession::open_and_save() {
  if (std::exchange(has_new_settings_, false)) aim(true);
  const std::string version = connection_.runner_version();
  const std::shared_ptr<protocol::Session> session = session_;
  try {
    protocol::SessionHandle handle = co_await session->open();
    handle.runner_version = version;
    handle.is_migrated = is_migrated_;
    folder_.save_session(handle_.emplace(std::move(handle)));
  } catch (const protocol::ServiceError& error) {
    // Either address may be the one that no longer works.
    if (registration_.migrated_address && error.kind != protocol::ServiceError::Kind::conflict) aim(!is_migrated_);
    throw;
  }
}

Task<> RunnerSession::close() {
  // A stop must take seconds, whatever the server does.
  constexpr Duration close_limit = 2s;
  const std::shared_ptr<protocol::Session> session = session_;
  try {
    const bool answered = co_await with_timeout(session->close(), close_limit);
    if (answered) forget();
  } catch (const Error& error) {
    log_debug("{}: {}", registration_.name, error.what());
  }
  // To close it again and again would keep the runner from its polls.
  if (handle_) handle_->runner_version = connection_.runner_version();
  if (handle_) has_new_settings_ = false;
}

void RunnerSession::forget() {
  handle_.reset();
  folder_.forget_session();
}

Task<> RunnerSession::check_in() {
  const SteadyClock::time_point start = SteadyClock::now();
  co_await open();
  // A refusal comes as fast as any reply, and a poll that the server takes is held.
  const Duration time = std::clamp<Duration>(2 * elapsed_since(start), 250ms, 10s);
  co_await finally(listen_briefly(time), close());
}

Task<> RunnerSession::listen_briefly(Duration time) {
  const std::shared_ptr<protocol::Session> session = session_;
  const std::optional<std::optional<protocol::Message>> ignored = co_await with_timeout(session->poll(true), time);
}

Task<> RunnerSession::refresh_config(protocol::ConfigRefresh asked) {
  try {
    const std::optional<protocol::Registration> fresh =
        co_await protocol::refresh_config(connection_, registration_, asked);
    if (!fresh) co_return;
    // A just-in-time runner has nothing stored, and another registration may have taken this one's place.
    std::optional<StoredRunner> stored = folder_.load_runner();
    if (stored && stored->registration.client_id == fresh->client_id) {
      stored->registration = *fresh;
      folder_.save_runner(*stored);
      if (handle_) folder_.save_session(*handle_);
    }
    registration_ = *fresh;
    has_new_settings_ = true;
    log_info("{}: the server has refreshed its {} file", registration_.name, to_lower(asked.kind));
  } catch (const Error& error) {
    log_warning("{}: {}", registration_.name, error.what());
  }
}

}  // namespace harrier::daemon
