#pragma once

#include <functional>
#include <map>

#include "daemon/state/settings.hpp"
#include "protocol/runner/registrar.hpp"

namespace harrier::daemon {

/// What a runner reports. The configuration's choice comes before the one stored at registration. A stored number and
/// a server's answer can only raise the version, so that an upgrade of Harrier is never held back by them.
std::string choose_runner_version(std::string_view configured, std::string_view registered, std::string_view newest);

/// The version that each runner reports. For those that follow `latest` it asks their servers: at first, daily, and
/// after a refusal. The last answers are kept in the state folder.
class RunnerVersions {
 public:
  using ClientFor = std::function<HttpClient*(const StoredRunner&)>;

  /// The pointers must outlive it.
  RunnerVersions(const StateFolder* state, const Settings* settings, ClientFor client_for);

  /// One that has only its pool's name stands for those that the pool will get.
  std::string reported_by(const StoredRunner& runner) const;
  bool follows_latest(const StoredRunner& runner) const;

  /// If the runner follows `latest`, asks its server unless that has been done, and has run() go on asking.
  /// A failure is logged. Without `token` it uses the configuration's.
  Task<> follow(StoredRunner runner, std::optional<protocol::AdminToken> token = std::nullopt);
  /// The server has refused what the runner reports.
  void note_refusal(const StoredRunner& runner);
  /// Until it is cancelled.
  Task<> run();

  /// Notify it after a reload too: what some runner reports may have changed.
  Notifier changed;

 private:
  struct Server {
    protocol::GitHubUrl url;
    StoredRunner runner;
    std::optional<SteadyClock::time_point> asked_at;
    SteadyClock::time_point next_look;
    /// What its rate limit allows.
    SteadyClock::time_point not_before;
    std::string refused_version;
    protocol::Backoff failures{{.first_wait = std::chrono::seconds(5), .longest_wait = std::chrono::hours(1)}};
  };

  std::string url_of(const StoredRunner& runner) const;
  Task<> look_up(Server* server, std::optional<protocol::AdminToken> token);

  const StateFolder* state_;
  const Settings& settings_;
  ClientFor client_for_;
  /// Both by the URL that runners are registered at, in lower case.
  StringMap newest_;
  std::map<std::string, Server> servers_;
  Mutex asking_;
  Notifier rescheduled_;
};

}  // namespace harrier::daemon
