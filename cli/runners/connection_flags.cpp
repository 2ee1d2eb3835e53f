#include "cli/runners/connection_flags.hpp"

#include "base/os/host.hpp"
#include "daemon/runners/runner_admin.hpp"

namespace harrier::cli {

void ConnectionFlags::declare(Arguments& arguments, const std::string& config_help) {
  arguments.option("--config", "FILE", &config_file_, config_help);
  arguments.option("--ca-file", "FILE", &ca_file_, "A private CA to trust beside the system's");
  arguments.option("--runner-version", "X.Y.Z|latest", &runner_version_,
                   fmt::format("The version to report; latest is the server's newest release (default {})",
                               protocol::default_runner_version));
}

config::Config ConnectionFlags::load_as_daemon() const {
  if (names_a_file()) return config::load_config(config_file_);
  return is_file(service_config_file()) ? config::load_config(service_config_file()) : config::Config();
}

config::Config ConnectionFlags::load(bool use_default_file) const {
  config::Config config = names_a_file() || use_default_file ? load_as_daemon() : config::Config();
  if (!ca_file_.empty()) config.github.ca_file = ca_file_;
  if (!runner_version_.empty()) {
    if (const auto fault = config::fault_in_runner_version(runner_version_)) throw UsageError(*fault);
    config.github.runner_version = runner_version_;
  }
  for (config::GitHubSettings& server : config.servers) {
    if (!ca_file_.empty()) server.ca_file = ca_file_;
    if (!runner_version_.empty()) server.runner_version = runner_version_;
  }
  return config;
}

void TokenFlags::declare(Arguments& arguments, std::string kind) {
  kind_ = std::move(kind);
  arguments.option("--token", "TOKEN", &token_, "A " + kind_ + " token from GitHub (or ACTIONS_RUNNER_INPUT_TOKEN)");
  arguments.option("--pat", "TOKEN", &access_token_, "A personal access token instead (or ACTIONS_RUNNER_INPUT_PAT)");
}

std::optional<protocol::AdminToken> TokenFlags::given() const {
  using Kind = protocol::AdminToken::Kind;
  if (!token_.empty() && !access_token_.empty()) throw UsageError("give --token or --pat, not both");
  for (const auto& [kind, value] : {std::pair(Kind::runner_token, token_), std::pair(Kind::access_token, access_token_),
                                    std::pair(Kind::runner_token, environment_variable("ACTIONS_RUNNER_INPUT_TOKEN")),
                                    std::pair(Kind::access_token, environment_variable("ACTIONS_RUNNER_INPUT_PAT"))}) {
    if (!trim(value).empty()) return protocol::AdminToken{kind, std::string(trim(strip_bom(value)))};
  }
  return std::nullopt;
}

void TokenFlags::require_one_of(const std::set<std::string>& servers) const {
  if (servers.size() > 1 && given())
    throw UsageError("these runners belong to several servers, and a token is for one; choose with --pool");
}

protocol::AdminToken TokenFlags::choose(const config::GitHubSettings& server) const {
  if (std::optional<protocol::AdminToken> token = given()) return *token;
  if (std::optional<protocol::AdminToken> token = daemon::configured_admin_token(server)) return *token;
  throw UsageError(
      "a token is needed; give --token with the {} token that GitHub shows under Settings > Actions > Runners, or "
      "--pat",
      kind_);
}

}  // namespace harrier::cli
