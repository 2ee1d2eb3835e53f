#pragma once

#include "base/async/async.hpp"
#include "config/config.hpp"
#include "daemon/state/environment.hpp"
#include "daemon/state/state_folder.hpp"

namespace harrier::daemon {

/// The configuration in force, with the files that belong to it. A reload replaces all at once, so hold no reference
/// into it across a co_await.
class Settings {
 public:
  struct Values {
    /// Reads the CA, and the state folder's `.env`, `.path` and `.setup_info`. Throws Error.
    static Values read(config::Config config, const fs::path& state_folder);
    /// The steps of `doctor` run as whoever typed it, and their log goes into its report. So they get no hook, and as
    /// root nothing that a job could have changed.
    static Values read_for_self_test(config::Config config, const fs::path& state_folder);

    config::Config config;
    /// By the server's name.
    StringMap ca_pems;
    Environment environment;
    std::string setup_info;
    std::set<std::string> served_pools;
  };

  explicit Settings(Values values) : values_(std::move(values)) {}
  void replace(Values values);

  const config::Config& config() const { return values_.config; }
  const Environment& environment() const { return values_.environment; }
  const std::string& setup_info() const { return values_.setup_info; }
  const config::GitHubSettings& server_of(const StoredRunner& runner) const {
    return config().server_of(runner.pool, runner.registration.github_url);
  }
  /// Its server's CA and the runner's own.
  std::string ca_pem(const StoredRunner& runner) const;
  /// The settings for the runner's next job.
  config::Pool pool_of(const StoredRunner& runner) const;
  /// Whether its pool has left the configuration. One that `register --config` took from a file which no daemon reads
  /// was never in it.
  bool has_lost_pool(const StoredRunner& runner) const;

  /// Notes in the state folder that the configuration has its pools.
  void remember_pools(const StateFolder& state);

  /// To wait for it changes nothing.
  mutable Notifier changed;

 private:
  Values values_;
};

}  // namespace harrier::daemon
