#include <algorithm>

#include "base/net/curl_client.hpp"
#include "base/text/json.hpp"
#include "cli/host/this_host.hpp"
#include "cli/runners/connection_flags.hpp"
#include "cli/runners/import_environment.hpp"
#include "cli/runners/official_runner.hpp"
#include "daemon/state/environment.hpp"
#include "daemon/state/state_folder.hpp"
#include "protocol/runner/runner_credential.hpp"
#include "protocol/runner/runner_files.hpp"
#include "protocol/runner/runner_version.hpp"

namespace harrier::cli {
namespace {

using protocol::ServiceError;

/// Its jobs could write there, so no link is followed.
StringMap read_runner_folder(const fs::path& folder) {
  std::vector<std::string> names{".env", ".path", ".setup_info", ".service"};
  names.insert(names.end(), protocol::runner_file_names.begin(), protocol::runner_file_names.end());
  StringMap files;
  for (const std::string& name : names) {
    if (auto bytes = read_plain_file_if_present(folder / name, config::max_config_bytes)) files[name] = *bytes;
  }
  if (!files.contains(".runner") && !files.contains(".runner_migrated")) {
    throw UsageError("{} has no .runner; name the folder in which the official runner's {} was run", folder.string(),
                     official_commands().configure);
  }
  if (const auto key = files.find(".credentials_rsaparams"); key != files.end()) key->second = reveal_key(key->second);
  return files;
}

/// Two processes with one registration would take each other's session and jobs.
void refuse_if_running(const fs::path& folder) {
  const std::optional<ProcessId> pid = find_official_process(folder);
  if (!pid) return;
  throw Error("the official runner in {} is running (pid {}); when it is idle, stop it with {}, or with Ctrl-C",
              folder.string(), *pid, official_commands().stop);
}

/// The official runner updates itself, so its version is one that the server took lately. Empty unless it is newer.
std::string newer_version_in(const fs::path& folder) {
  constexpr std::string_view prefix = "Runner.Listener/";
  const std::string manifest = read_plain_file_if_present(folder / "bin/Runner.Listener.deps.json").value_or("");
  const Json dependencies = try_parse_json(manifest).value_or(Json());
  for (const auto& library : json_object(dependencies, "libraries").items()) {
    if (!library.key().starts_with(prefix)) continue;
    std::string version = library.key().substr(prefix.size());
    if (protocol::is_version_number(version) && protocol::is_older_version(protocol::default_runner_version, version))
      return version;
  }
  return {};
}

/// Signs in as the runner, which opens no session. A server that is out of reach is no reason to refuse.
Task<> prove_registration(daemon::StoredRunner runner, StringMap environment) {
  const Loop loop = co_await current_loop;
  const std::unique_ptr<HttpClient> http =
      make_http_client(loop, {.private_ca_pem = runner.ca_pem, .environment = std::move(environment)});
  protocol::RunnerCredential credential({.http = http.get()}, runner.registration,
                                        protocol::RunnerCredential::Audience::pipelines);
  std::string doubt;
  try {
    const std::optional<std::string> token =
        co_await with_timeout(credential.authorization(), std::chrono::seconds(20));
    if (!token) doubt = "the server does not answer";
  } catch (const ServiceError& error) {
    if (error.kind == ServiceError::Kind::untrusted || error.kind == ServiceError::Kind::wrong_clock) throw;
    if (!error.may_pass()) {
      throw Error("the server does not accept {} any more ({}); use `harrier register` instead",
                  runner.registration.name, error.what());
    }
    doubt = error.what();
  }
  if (!doubt.empty()) fmt::print(stderr, "harrier: the registration could not be checked: {}\n", doubt);
}

class ImportCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("DIR", &folder_, "The official runner's folder");
    arguments.option("--user", "NAME", &user_,
                     "The user that its jobs ran as (default that of its service, or its owner)");
    arguments.option("--pool", "NAME", &pool_, "Give its jobs the devices and settings of this pool");
    arguments.flag("--replace", &replace_, "Take the place of a runner of this name that is registered here");
    connection_.declare(arguments, "Take the pool and the CA from this file");
  }

  Task<int> run(fs::path state_dir) override {
    if (!is_folder(folder_)) throw UsageError("{} is not a folder; name the official runner's", folder_);
    const fs::path folder = fs::canonical(folder_);
    const OldRunner old{folder, read_runner_folder(folder), find_old_service(folder)};
    const config::Config config = connection_.load(true);
    daemon::StoredRunner runner = read_runner(config, folder, old.files);
    const daemon::StateFolder state(state_dir);
    const daemon::RunnerFolder target = state.runner(runner.registration.name);
    refuse_if_running(folder);
    if (!replace_ && target.load_runner()) {
      throw Error("a runner named '{}' is registered here already; take its place with --replace",
                  runner.registration.name);
    }
    const OldUser user = find_old_user(old, user_);
    const StringMap variables = old_variables(old, user.user);
    StringMap environment = variables;
    environment.merge(current_environment());
    daemon::apply_env_file(read_file_if_present(state.path() / ".env").value_or(""), environment);
    co_await prove_registration(runner, std::move(environment));

    std::vector<daemon::StoredRunner> others = state.readable_runners();
    std::erase_if(others,
                  [&](const auto& other) { return iequals(other.registration.name, runner.registration.name); });
    std::vector<std::string> notes;
    runner.old_setup = find_old_setup(old, user.user, variables, others, notes);
    make_directories(state.path());
    std::ranges::copy(import_environment(old, variables, target, state.path()), std::back_inserter(notes));
    std::ranges::copy(describe_old_setup(runner, user, config), std::back_inserter(notes));
    target.save_runner(runner);
    fmt::print("Imported {}, with the labels that it has on the server\n", runner.registration.name);
    for (const std::string& note : notes) fmt::print("{}\n", note);
    advise(old, runner);
    const std::string advice = co_await announce_registrations(state_dir);
    fmt::print("{}\n", advice);
    co_return 0;
  }

 private:
  daemon::StoredRunner read_runner(const config::Config& config, const fs::path& folder, const StringMap& files) const {
    daemon::StoredRunner runner{.ca_pem = config::read_ca_file(config.github.ca_file),
                                .runner_version = config.github.runner_version,
                                .imported = true};
    try {
      runner.registration = protocol::parse_runner_files(files);
    } catch (const Error& error) {
      throw UsageError("cannot import {}: {}; use `harrier register` instead", folder.string(), error.what());
    }
    if (const auto fault = config::fault_in_name(runner.registration.name)) throw UsageError(*fault);
    if (runner.runner_version.empty()) runner.runner_version = newer_version_in(folder);
    if (pool_.empty()) return runner;
    const auto pool = std::ranges::find_if(config.pools, [&](const auto& each) { return iequals(each.name, pool_); });
    if (pool == config.pools.end()) throw UsageError("the configuration has no pool named '{}'; add one", pool_);
    runner.pool = pool->name;
    return runner;
  }

  static void advise(const OldRunner& old, const daemon::StoredRunner& runner) {
    if (!runner.runner_version.empty()) fmt::print("It reports the runner version {}\n", runner.runner_version);
    if (old.files.contains(".service")) {
      fmt::print("Its service is still installed: run {}, or both start at boot\n",
                 official_commands().uninstall(old.folder));
    } else if (old.service) {
      fmt::print("Its service is still installed: run `sudo systemctl disable {}`, or both start at boot\n",
                 old.service->unit.filename().string());
    }
    fmt::print(
        "Its key is still in {}, where jobs may read it. Harrier has a copy: remove that file once you will not go "
        "back\n",
        old_key_file(runner.old_setup.value()).string());
    fmt::print("Do not run `{} remove` in its folder: it would remove this registration too\n",
               official_commands().configure);
  }

  ConnectionFlags connection_;
  std::string folder_;
  std::string user_;
  std::string pool_;
  bool replace_ = false;
};

}  // namespace

std::unique_ptr<Command> make_import_command() {
  return std::make_unique<ImportCommand>();
}

}  // namespace harrier::cli
