#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/host.hpp"
#include "daemon/config.hpp"
#include "daemon/state_folder.hpp"
#include "protocol/service_client.hpp"

namespace harrier::daemon {

/// Applies a runner's `.env` and `.path`, given as they were saved, to `environment`.
void apply_env_file(std::string_view bytes, StringMap& environment);
void apply_path_file(std::string_view bytes, StringMap& environment);

/// What all runners of one process share: the settings, the environment that jobs start from, and the connections.
class Site {
 public:
  Site(Loop loop, StateFolder state, Config config);

  /// Under root, picks the user for steps and checks that it can reach the work folders. Throws Error.
  void choose_job_user();
  /// Creates the folder, for the job user if there is one.
  void prepare_work_folder(const fs::path& folder) const;

  /// Valid as long as this object.
  protocol::Connection connection(const StoredRunner& runner);
  /// The configured CA and the runner's own.
  std::string ca_pem(const StoredRunner& runner) const;

  const Loop& loop() const { return loop_; }
  const StateFolder& state() const { return state_; }
  const Config& config() const { return config_; }
  const StringMap& environment() const { return environment_; }
  const std::string& setup_info() const { return setup_info_; }

 private:
  Loop loop_;
  StateFolder state_;
  Config config_;
  std::string configured_ca_pem_;
  StringMap environment_;
  std::string setup_info_;
  std::optional<User> job_user_;
  /// By the CA that they trust.
  std::map<std::string, std::unique_ptr<HttpClient>> clients_;
};

}  // namespace harrier::daemon
