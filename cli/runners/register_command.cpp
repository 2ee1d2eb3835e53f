#include <algorithm>

#include "cli/host/this_host.hpp"
#include "cli/runners/connection_flags.hpp"
#include "cli/runners/version_check.hpp"
#include "daemon/runner_host.hpp"
#include "daemon/runners/runner_admin.hpp"
#include "protocol/runner/runner_version.hpp"

namespace harrier::cli {
namespace {

using daemon::WantedRunner;

class RegisterCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.option("--url", "URL", &url_, "The repository, organisation or enterprise");
    token_.declare(arguments, "registration");
    arguments.option("--name", "NAME", &name_,
                     "The runner's name (default: the host's); with --count, NAME-1 and so on");
    arguments.option("--labels", "A,B", &labels_, "Labels, beside self-hosted, the system and the architecture");
    arguments.number("--count", &count_, 1, config::max_runners_in_pool, "How many runners");
    arguments.number("--devices", &devices_, 1, config::max_devices_in_lease,
                     "Lease this many accelerators to each job");
    arguments.option("--runnergroup", "NAME", &group_, "The runner group");
    arguments.flag("--ephemeral", &ephemeral_, "Each runner takes one job and is then removed");
    arguments.flag("--replace", &replace_, "Take the place of runners that have these names");
    arguments.flag("--no-default-labels", &no_default_labels_,
                   "Leave out self-hosted, the system and the architecture");
    connection_.declare(arguments, "Register the pools of this file");
    arguments.option("--pool", "NAME", &pool_, "Only this pool of the file");
  }

  Task<int> run(fs::path state_dir) override {
    const Loop loop = co_await current_loop;
    config::Config config = connection_.load(!pool_.empty() || devices_ != 0);
    const bool from_file = connection_.names_a_file() || !pool_.empty();
    if (!from_file) config.pools.clear();
    if (!from_file) config.default_pool.devices.count = devices_;
    const std::map<std::string, Target> targets = choose_targets(config, from_file);

    daemon::RunnerHost host(loop, state_dir, config);
    co_await host.configure(config);
    std::vector<WantedRunner> wanted =
        from_file ? runners_of_pools(host.settings.config()) : runners_of_flags(host.settings.config().default_pool);
    drop_registered(wanted, host.state, from_file);

    for (const auto& [server, target] : targets) {
      daemon::RunnerAdmin admin(&host.state, &host.settings, &host.connections, target.url, target.token,
                                target.ca_pem);
      std::optional<daemon::StoredRunner> stored;
      for (WantedRunner& runner : wanted) {
        if (from_file && runner.server != server) continue;
        runner.request.replace = replace_;
        stored = co_await admin.register_and_save(runner);
        fmt::print("Registered {} with the labels {}\n", stored->registration.name,
                   join(stored->registration.labels, ", "));
      }
      if (stored) co_await check_version(std::move(*stored), state_dir);
    }
    const std::string advice = co_await announce_registrations(state_dir);
    if (!wanted.empty()) fmt::print("{}\n", advice);
    co_return 0;
  }

 private:
  struct Target {
    std::string url;
    protocol::AdminToken token;
    std::string ca_pem;
  };

  /// By the server's name.
  std::map<std::string, Target> choose_targets(const config::Config& config, bool from_file) const {
    const std::string given_url = url_.empty() ? "" : protocol::GitHubUrl::parse(url_).text;
    std::set<std::string> names;
    for (const config::Pool& pool : config.pools) {
      if (from_file && (pool_.empty() || iequals(pool.name, pool_))) names.insert(pool.server);
    }
    if (names.empty()) names.insert(config.server_of("", given_url).name);
    token_.require_one_of(names);
    std::map<std::string, Target> targets;
    for (const config::GitHubSettings* server : config.all_servers()) {
      if (!names.contains(server->name)) continue;
      if (!server->name.empty() && !given_url.empty() && !server->is_at(given_url))
        throw UsageError("the server '{}' has its own URL; leave --url out", server->name);
      const std::string url = url_.empty() ? server->url : url_;
      if (url.empty()) throw UsageError("a URL is needed; give --url https://github.com/OWNER/REPO, or set github.url");
      targets[server->name] = {url, token_.choose(*server), config::read_ca_file(server->ca_file)};
    }
    return targets;
  }

  /// A server registers a runner of any version, and refuses only its polls.
  Task<> check_version(daemon::StoredRunner runner, fs::path state_dir) const {
    const Loop loop = co_await current_loop;
    config::Config config;
    try {
      config = connection_.load_as_daemon();
    } catch (const UsageError&) {
      // The daemon tells of that, and it may have another file.
    }
    ServerAccess servers(loop, state_dir, std::move(config));
    if (!iequals(runner.runner_version, protocol::latest_runner_version))
      co_await servers.connections.versions().follow(runner);
    const std::string version = servers.connections.versions().reported_by(runner);
    const std::optional<std::string> refusal = co_await find_version_refusal(&servers, runner);
    if (!runner.runner_version.empty() && runner.runner_version != version)
      fmt::print("The runner version that is reported is {}.\n", version);
    if (!refusal) co_return;
    std::fflush(stdout);
    fmt::print(stderr,
               "harrier: NO JOB WILL ARRIVE: the server refuses the runner version {} ({}). To mend that, {}.\n",
               version, *refusal, how_to_raise_version(servers, runner));
  }

  std::vector<WantedRunner> runners_of_flags(const config::Pool& hardware) const {
    protocol::RunnerRequest request{.default_labels = !no_default_labels_, .group = group_, .ephemeral = ephemeral_};
    request.labels = split_list(join(labels_, ","));
    for (const std::string& label : request.labels) {
      if (const auto fault = config::fault_in_label(label)) throw UsageError(*fault);
    }
    if (no_default_labels_ && request.labels.empty()) throw UsageError("--no-default-labels needs --labels");
    if (!no_default_labels_) std::ranges::copy(hardware.hardware_labels, std::back_inserter(request.labels));
    const std::string name = name_.empty() ? host_name() : std::string(trim(name_));
    std::vector<WantedRunner> wanted;
    for (int number = 1; number <= count_; ++number) {
      request.name = count_ == 1 ? name : fmt::format("{}-{}", name, number);
      if (const auto fault = config::fault_in_name(request.name)) throw UsageError(*fault);
      wanted.push_back({.request = request, .devices = devices_});
    }
    return wanted;
  }

  std::vector<WantedRunner> runners_of_pools(const config::Config& config) const {
    if (!name_.empty() || !labels_.empty() || count_ != 1 || devices_ != 0 || !group_.empty() || ephemeral_ ||
        no_default_labels_) {
      throw UsageError(
          "with --config the pools say which runners to register; set names, labels and counts in the file");
    }
    std::vector<WantedRunner> wanted;
    std::vector<std::string> names;
    for (const config::Pool& pool : config.pools) {
      names.push_back(pool.name);
      if (!pool_.empty() && !iequals(pool.name, pool_)) continue;
      for (WantedRunner& runner : daemon::runners_of(pool)) wanted.push_back(std::move(runner));
    }
    if (names.empty()) throw UsageError("the configuration has no pool; add a [[pool]] with a name and labels");
    if (wanted.empty())
      throw UsageError(
          "no pool{} has a runner to register (`harrier serve` makes those of on-demand pools); the pools are {}",
          pool_.empty() ? "" : " named " + pool_, join(names, ", "));
    return wanted;
  }

  /// A key that is stored here is overwritten only on request.
  void drop_registered(std::vector<WantedRunner>& wanted, const daemon::StateFolder& state, bool from_file) const {
    if (replace_) return;
    std::erase_if(wanted, [&](const WantedRunner& runner) {
      const std::string& name = runner.request.name;
      if (!state.runner(name).load_runner()) return false;
      if (!from_file)
        throw Error(
            "a runner named '{}' is registered here already; choose another --name, or take its place with --replace",
            name);
      fmt::print("{} is registered already\n", name);
      return true;
    });
  }

  ConnectionFlags connection_;
  TokenFlags token_;
  std::string url_;
  std::string name_;
  std::vector<std::string> labels_;
  int count_ = 1;
  int devices_ = 0;
  std::string group_;
  std::string pool_;
  bool ephemeral_ = false;
  bool replace_ = false;
  bool no_default_labels_ = false;
};

}  // namespace

std::unique_ptr<Command> make_register_command() {
  return std::make_unique<RegisterCommand>();
}

}  // namespace harrier::cli
