#pragma once

#include <string>

#include <set>

#include "cli/commands.hpp"
#include "config/config.hpp"
#include "protocol/runner/registrar.hpp"

namespace harrier::cli {

/// The flags by which `register`, `unregister` and `serve` find their configuration and reach the server.
class ConnectionFlags {
 public:
  void declare(Arguments& arguments, const std::string& config_help);
  /// The named file, else the default one if `use_default_file` and it exists, with the flags laid over it.
  config::Config load(bool use_default_file) const;
  /// What a daemon would read: the named file or the default one, with no flag.
  config::Config load_as_daemon() const;
  bool names_a_file() const { return !config_file_.empty(); }

 private:
  std::string config_file_;
  std::string ca_file_;
  std::string runner_version_;
};

/// `--token` and `--pat`, or their variables, or the configured token file.
class TokenFlags {
 public:
  /// `kind` is "registration" or "removal".
  void declare(Arguments& arguments, std::string kind);
  protocol::AdminToken choose(const config::GitHubSettings& server) const;
  /// Refuses one token from the command line for several servers. Throws UsageError.
  void require_one_of(const std::set<std::string>& servers) const;

 private:
  std::optional<protocol::AdminToken> given() const;

  std::string kind_;
  std::string token_;
  std::string access_token_;
};

}  // namespace harrier::cli
