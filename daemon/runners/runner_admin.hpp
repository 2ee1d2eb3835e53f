#pragma once

#include <memory>
#include <string>
#include <vector>

#include "daemon/runners/connections.hpp"
#include "protocol/runner/registrar.hpp"
#include "protocol/runner/scale_set_client.hpp"

namespace harrier::daemon {

/// A runner that should exist.
struct WantedRunner {
  protocol::RunnerRequest request;
  /// Empty for one that is registered by hand.
  std::string pool;
  int devices = 0;
  /// Its labels are incomplete, for want of a working driver.
  bool lacks_its_hardware = false;
  /// Empty for `[github]`.
  std::string server;
};

/// The access token or the App that the configuration, or a credential of systemd's, gives. Throws UsageError.
std::optional<protocol::AdminToken> configured_admin_token(const config::GitHubSettings& github);

/// HOST-POOL-NUMBER, or HOST-POOL for a `number` of zero, shortened to leave `spare` characters of a name's limit.
std::string name_on_this_host(const std::string& pool, int number = 0, std::size_t spare = 0);
/// HOST-POOL-1, HOST-POOL-2 and so on; none for an on-demand pool.
std::vector<WantedRunner> runners_of(const config::Pool& pool);

/// Registers runners at one URL under one token, one at a time.
class RunnerAdmin {
 public:
  /// The pointers must outlive it. `ca_pem`, and the configured runner version, are kept with each runner.
  RunnerAdmin(const StateFolder* state, const Settings* settings, Connections* connections, std::string_view url,
              protocol::AdminToken token, std::string ca_pem = {});

  /// With a new key, unless one is given.
  Task<StoredRunner> register_runner(WantedRunner wanted, std::optional<RsaKey> key = std::nullopt);
  /// As register_runner(), and saves the runner in the state folder.
  Task<StoredRunner> register_and_save(WantedRunner wanted);
  /// As withdraw(). One that is registered elsewhere is forgotten in any case, and another host never gets the token.
  Task<> remove(StoredRunner runner);

  protocol::ScaleSetClient scale_sets() const {
    return {connections_.for_runner({.registration = {.github_url = url()}}), url_, token_};
  }
  const std::string& url() const { return url_.text; }

 private:
  const StateFolder& state_;
  const Settings& settings_;
  Connections& connections_;
  protocol::GitHubUrl url_;
  protocol::AdminToken token_;
  std::string ca_pem_;
  std::unique_ptr<protocol::Registrar> registrar_;
  SteadyClock::time_point connected_at_;
};

Task<RsaKey> generate_key();

/// Removes the runner from its server, then its files and work folder.
Task<> withdraw(const StateFolder* state, Connections* connections, StoredRunner runner, protocol::AdminToken token);
/// Removes the runner's files and work folder alone.
Task<> forget(const StateFolder* state, std::string runner_name);

}  // namespace harrier::daemon
