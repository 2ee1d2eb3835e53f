#include "cli/runners/version_check.hpp"

#include "base/log.hpp"
#include "daemon/runners/runner_session.hpp"

namespace harrier::cli {

Task<std::optional<std::string>> find_version_refusal(ServerAccess* servers, daemon::StoredRunner runner) {
  const daemon::RunnerFolder folder = servers->state.runner(runner.registration.name);
  try {
    if (folder.load_session()) co_return std::nullopt;
    daemon::RunnerSession session(servers->connections.for_runner(runner), runner.registration, folder);
    co_await with_timeout(session.check_in(), std::chrono::seconds(30));
  } catch (const Error& error) {
    const auto* refusal = dynamic_cast<const protocol::ServiceError*>(&error);
    if (refusal != nullptr && refusal->kind == protocol::ServiceError::Kind::version_refused) co_return error.what();
    log_debug("{}", error.what());
  }
  co_return std::nullopt;
}

std::string how_to_raise_version(ServerAccess& servers, const daemon::StoredRunner& runner) {
  const bool follows_latest = servers.connections.versions().follows_latest(runner);
  const config::GitHubSettings& server = servers.settings.server_of(runner);
  const bool is_configured = !server.runner_version.empty();
  return fmt::format("upgrade Harrier, or set {} to {} and run `harrier reload`{}",
                     server.name.empty() ? "github.runner_version" : "runner_version of the server " + server.name,
                     follows_latest ? "the number of the newest release of actions/runner" : "\"latest\"",
                     follows_latest || is_configured ? "" : "; or register with `--runner-version latest --replace`");
}

}  // namespace harrier::cli
