#include "base/os/local_socket.hpp"
#include "cli/host/this_host.hpp"
#include "cli/runners/connection_flags.hpp"
#include "cli/runners/server_access.hpp"
#include "daemon/runners/runner_admin.hpp"

namespace harrier::cli {
namespace {

class UnregisterCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    token_.declare(arguments, "removal");
    arguments.option("--name", "NAME", &name_, "Only this runner");
    arguments.option("--pool", "NAME", &pool_, "Only the runners of this pool");
    arguments.flag("--local", &local_, "Remove the files here and leave the server alone");
    connection_.declare(arguments, "Take the token file and the CA from this file");
  }

  Task<int> run(fs::path state_dir) override {
    const Loop loop = co_await current_loop;
    ServerAccess servers(loop, state_dir, connection_.load(true));
    const std::map<std::string, protocol::AdminToken> tokens = choose_tokens(servers);
    int removed = 0;
    int failed = 0;
    for (const daemon::RunnerFolder& folder : servers.state.runners()) {
      if (!name_.empty() && folder.path() != servers.state.runner(name_).path()) continue;
      try {
        const bool chosen = co_await remove(&servers, folder, &tokens);
        removed += chosen ? 1 : 0;
      } catch (const protocol::ServiceError& error) {
        // Every other runner of that server would fail alike.
        if (error.kind == protocol::ServiceError::Kind::unauthorized || error.may_pass()) throw;
        failed += complain(error);
      } catch (const Error& error) {
        failed += complain(error);
      }
    }
    if (removed + failed == 0)
      throw Error("no such runner is registered in {}; `harrier status` lists them", state_dir.string());
    co_await announce_registrations(state_dir);
    co_return failed == 0 ? 0 : 1;
  }

 private:
  /// By the server's name.
  std::map<std::string, protocol::AdminToken> choose_tokens(const ServerAccess& servers) const {
    std::map<std::string, protocol::AdminToken> tokens;
    if (local_) return tokens;
    std::set<std::string> names;
    for (const daemon::StoredRunner& runner : servers.state.readable_runners()) {
      if ((name_.empty() ||
           servers.state.runner(name_).path() == servers.state.runner(runner.registration.name).path()) &&
          (pool_.empty() || iequals(runner.pool, pool_)))
        names.insert(servers.settings.server_of(runner).name);
    }
    token_.require_one_of(names);
    for (const config::GitHubSettings* server : servers.settings.config().all_servers()) {
      if (names.contains(server->name)) tokens[server->name] = token_.choose(*server);
    }
    return tokens;
  }

  static int complain(const Error& error) {
    fmt::print(stderr, "harrier: {}\n", error.what());
    return 1;
  }

  Task<bool> remove(ServerAccess* servers, daemon::RunnerFolder folder,
                    const std::map<std::string, protocol::AdminToken>* tokens) const {
    std::optional<daemon::StoredRunner> runner;
    try {
      runner = folder.load_runner();
    } catch (const Error& error) {
      if (!local_) throw Error("{}; remove the runner in GitHub's settings, then here with --local", error.what());
    }
    if (!pool_.empty() && (!runner || !iequals(runner->pool, pool_))) co_return false;
    const std::string name = runner ? runner->registration.name : folder.path().filename().string();
    if (is_file(folder.job_record_file()) && connect_locally(folder.worker_socket())) {
      throw Error("{} is running a job; wait for it to end, or cancel it", name);
    }
    if (local_) {
      co_await daemon::forget(&servers->state, name);
    } else {
      protocol::AdminToken token = tokens->at(servers->settings.server_of(runner.value()).name);
      co_await daemon::withdraw(&servers->state, &servers->connections, runner.value(), std::move(token));
    }
    fmt::print("Removed {}\n", name);
    co_return true;
  }

  ConnectionFlags connection_;
  TokenFlags token_;
  std::string name_;
  std::string pool_;
  bool local_ = false;
};

}  // namespace

std::unique_ptr<Command> make_unregister_command() {
  return std::make_unique<UnregisterCommand>();
}

}  // namespace harrier::cli
