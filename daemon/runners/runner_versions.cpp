#include "daemon/runners/runner_versions.hpp"

#include "base/log.hpp"
#include "daemon/runners/runner_admin.hpp"
#include "protocol/runner/runner_version.hpp"

namespace harrier::daemon {

using namespace std::chrono_literals;
using protocol::latest_runner_version;

std::string choose_runner_version(std::string_view configured, std::string_view registered, std::string_view newest) {
  if (protocol::is_version_number(configured)) return std::string(configured);
  const std::string_view choice = configured.empty() ? registered : configured;
  const std::string_view wanted = iequals(choice, latest_runner_version) ? newest : choice;
  return protocol::newer_version(protocol::default_runner_version, protocol::is_version_number(wanted) ? wanted : "");
}

RunnerVersions::RunnerVersions(const StateFolder* state, const Settings* settings, ClientFor client_for)
    : state_(state), settings_(*settings), client_for_(std::move(client_for)) {
  try {
    newest_ = state_->load_newest_releases();
  } catch (const Error& error) {
    log_warning("{}", set_aside_if_damaged(error));
  }
}

std::string RunnerVersions::url_of(const StoredRunner& runner) const {
  const std::string& url =
      runner.registration.github_url.empty() ? settings_.server_of(runner).url : runner.registration.github_url;
  try {
    return to_lower(protocol::GitHubUrl::parse(url).text);
  } catch (const UsageError&) {
    // A just-in-time runner need not be told its URL.
    return {};
  }
}

bool RunnerVersions::follows_latest(const StoredRunner& runner) const {
  const std::string& configured = settings_.server_of(runner).runner_version;
  return iequals(configured.empty() ? runner.runner_version : configured, latest_runner_version);
}

std::string RunnerVersions::reported_by(const StoredRunner& runner) const {
  return choose_runner_version(settings_.server_of(runner).runner_version, runner.runner_version,
                               follows_latest(runner) ? value_or_empty(newest_, url_of(runner)) : "");
}

Task<> RunnerVersions::follow(StoredRunner runner, std::optional<protocol::AdminToken> token) {
  const std::string url = follows_latest(runner) ? url_of(runner) : "";
  if (url.empty()) co_return;
  Server& server = servers_.try_emplace(url, Server{protocol::GitHubUrl::parse(url), std::move(runner)}).first->second;
  if (server.asked_at) co_return;
  const Mutex::Turn turn = co_await asking_.lock();
  if (!server.asked_at) co_await look_up(&server, std::move(token));
}

void RunnerVersions::note_refusal(const StoredRunner& runner) {
  // Without a token GitHub allows 60 calls an hour, and every runner of the host meets the same refusal.
  constexpr Duration least_interval = 5min;
  const auto found = servers_.find(url_of(runner));
  if (!follows_latest(runner) || found == servers_.end()) return;
  Server& server = found->second;
  const std::string version = reported_by(runner);
  const bool is_news = std::exchange(server.refused_version, version) != version;
  const SteadyClock::time_point soon =
      is_news || !server.asked_at ? SteadyClock::now() : *server.asked_at + least_interval;
  server.next_look = std::min(server.next_look, std::max(soon, server.not_before));
  rescheduled_.notify_all();
}

Task<> RunnerVersions::run() {
  for (;;) {
    Server* next = nullptr;
    for (auto& [url, server] : servers_) {
      if (server.asked_at && follows_latest(server.runner) && (next == nullptr || server.next_look < next->next_look))
        next = &server;
    }
    const Duration rest = next != nullptr ? std::chrono::ceil<Duration>(next->next_look - SteadyClock::now()) : 1h;
    if (next != nullptr && rest <= Duration()) {
      co_await look_up(next, std::nullopt);
    } else {
      co_await rescheduled_.wait_for(std::min<Duration>(rest, 1h));
    }
  }
}

Task<> RunnerVersions::look_up(Server* server, std::optional<protocol::AdminToken> token) {
  const std::string& url = server->url.text;
  const std::string before = reported_by(server->runner);
  Duration wait = 24h;
  try {
    // The configuration's token is for its own server alone.
    const config::GitHubSettings& configured = settings_.server_of(server->runner);
    if (!token && configured.is_at(url)) token = configured_admin_token(configured);
    const protocol::Connection connection{client_for_(server->runner), [before] { return std::string(before); }};
    const std::string newest = co_await protocol::look_up_newest_release(connection, server->url, std::move(token));
    if (std::exchange(newest_[url], newest) != newest) state_->save_newest_releases(newest_);
    server->failures.reset();
  } catch (const Error& error) {
    const auto* refusal = dynamic_cast<const protocol::ServiceError*>(&error);
    const Duration asked_for = refusal != nullptr ? refusal->retry_after : Duration();
    server->not_before = SteadyClock::now() + asked_for;
    wait = server->failures.next_wait(asked_for);
    log_warning("{}; runners of {} go on reporting {}", error.what(), url, reported_by(server->runner));
  }
  server->asked_at = SteadyClock::now();
  server->next_look = SteadyClock::now() + wait;
  rescheduled_.notify_all();
  if (reported_by(server->runner) == before) co_return;
  log_info("runners of {} now report its newest release, {}; Harrier implements {}", url, reported_by(server->runner),
           protocol::default_runner_version);
  changed.notify_all();
}

}  // namespace harrier::daemon
