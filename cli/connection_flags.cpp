#include "cli/connection_flags.hpp"

#include "base/host.hpp"
#include "daemon/enrolment.hpp"

namespace harrier::cli {

void ConnectionFlags::declare(Arguments& arguments, const std::string& config_help) {
  arguments.option("--config", "FILE", &config_file_, config_help);
  arguments.option("--ca-file", "FILE", &ca_file_, "A private CA to trust beside the system's");
  arguments.option("--runner-version", "X.Y.Z", &runner_version_,
                   fmt::format("The version to report to the server (default {})", protocol::default_runner_version));
}

daemon::Config ConnectionFlags::load(bool use_default_file) const {
  daemon::Config config;
  if (names_a_file()) {
    config = daemon::load_config(config_file_);
  } else if (use_default_file && is_file(daemon::default_config_file)) {
    config = daemon::load_config(daemon::default_config_file);
  }
  if (!ca_file_.empty()) config.github.ca_file = ca_file_;
  if (!runner_version_.empty()) {
    if (const auto fault = daemon::fault_in_runner_version(runner_version_)) throw UsageError(*fault);
    config.github.runner_version = runner_version_;
  }
  return config;
}

void TokenFlags::declare(Arguments& arguments, std::string kind) {
  kind_ = std::move(kind);
  arguments.option("--token", "TOKEN", &token_, "A " + kind_ + " token from GitHub (or ACTIONS_RUNNER_INPUT_TOKEN)");
  arguments.option("--pat", "TOKEN", &access_token_, "A personal access token instead (or ACTIONS_RUNNER_INPUT_PAT)");
}

protocol::AdminToken TokenFlags::choose(const daemon::Config& config) const {
  using Kind = protocol::AdminToken::Kind;
  if (!token_.empty() && !access_token_.empty()) throw UsageError("give --token or --pat, not both");
  for (const auto& [kind, value] : {std::pair(Kind::runner_token, token_), std::pair(Kind::access_token, access_token_),
                                    std::pair(Kind::runner_token, environment_variable("ACTIONS_RUNNER_INPUT_TOKEN")),
                                    std::pair(Kind::access_token, environment_variable("ACTIONS_RUNNER_INPUT_PAT"))}) {
    if (!trim(value).empty()) return {kind, std::string(trim(strip_bom(value)))};
  }
  if (std::optional<protocol::AdminToken> token = daemon::configured_admin_token(config.github)) return *token;
  throw UsageError(
      "a token is needed; give --token with the {} token that GitHub shows under Settings > Actions > Runners, or "
      "--pat",
      kind_);
}

}  // namespace harrier::cli
