#pragma once

#include "daemon/runners/runner.hpp"
#include "daemon/runners/runner_admin.hpp"

namespace harrier::daemon {

/// How the daemon registers runners at one server by itself. Its standing runners share it.
struct Registry {
  /// Null without an access token or an App.
  std::shared_ptr<RunnerAdmin> admin;
  Mutex turn;
  /// The last failure, which each of them would meet, and so is logged once.
  std::optional<protocol::ServiceError::Kind> failure;
};

/// By the server's name. None is ever removed.
using Registries = IgnoreCaseMap<Registry>;

/// A runner that is to stay, unlike an on-demand one, whether or not it is registered yet. It keeps the registration as
/// the configuration wants it.
class StandingRunner {
 public:
  /// The pointers must outlive it.
  StandingRunner(const StateFolder* state, const Settings* settings, Registries* registries, MakeRunner make_runner,
                 RunnerFolder folder)
      : state_(*state),
        settings_(*settings),
        registries_(*registries),
        make_runner_(std::move(make_runner)),
        folder_(std::move(folder)) {}

  /// Takes in what the configuration and the folder say now. A runner that no longer fits ends after its job.
  void update(std::optional<WantedRunner> wanted);
  /// Until it is cancelled, or nothing more can be done before the next update().
  Task<> serve();

  /// Whether serve() has something to do.
  bool has_work() const { return stored_ || (wanted_ && registry().admin); }
  bool is_vacant() const { return !runner_ && !stored_ && !wanted_ && status_.state != RunnerState::faulty; }
  bool is_stuck() const { return runner_ && runner_->is_stuck(); }
  RunnerStatus status() const { return runner_ ? runner_->status() : status_; }

 private:
  void load();
  /// Where it is to be, or else where it is.
  const config::GitHubSettings& server() const;
  Registry& registry() const { return registries_[server().name]; }
  bool is_unwanted() const;
  bool differs_from_pool() const;
  Task<> run_runner();
  Task<> register_or_remove();
  Task<> try_registry(bool removing);

  const StateFolder& state_;
  const Settings& settings_;
  Registries& registries_;
  MakeRunner make_runner_;
  RunnerFolder folder_;
  /// Shown while there is no runner.
  RunnerStatus status_;
  std::optional<WantedRunner> wanted_;
  bool was_wanted_ = false;
  bool has_had_a_runner_ = false;
  std::optional<StoredRunner> stored_;
  std::unique_ptr<Runner> runner_;
  protocol::Backoff fruitless_{{.first_wait = std::chrono::seconds(2), .longest_wait = std::chrono::minutes(10)}};
  Notifier updated_;
};

/// What is stored in the folder, for when no daemon runs.
std::vector<RunnerStatus> stored_status(const StateFolder& state);

}  // namespace harrier::daemon
