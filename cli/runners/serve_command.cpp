#include "base/log.hpp"
#include "base/os/local_socket.hpp"
#include "cli/runners/connection_flags.hpp"
#include "daemon/daemon.hpp"
#include "daemon/service/service_manager.hpp"

namespace harrier::cli {
namespace {

using daemon::RunnerState;

/// What actions-runner-controller takes to mean an outdated runner.
constexpr int exit_version_refused = 7;

Task<> remove_folder(fs::path folder) {
  return run_blocking([folder = std::move(folder)](const std::stop_token&) { remove_tree(folder); });
}

Task<> retire_when_idle(daemon::Runner* runner, Duration limit) {
  co_await sleep_for(limit);
  if (!runner->status().job) log_info("no job has come in {} (--idle-limit)", format_duration(limit));
  runner->retire();
}

/// Of those whose process has been killed, and whose job is over.
Task<> remove_abandoned_runners(const daemon::StateFolder* state) {
  const std::vector<fs::path> folders = list_folder(state->path() / "jit");
  for (const fs::path& folder : folders) {
    try {
      const Fd lock = is_file(folder / "lock") ? try_lock_file(folder / "lock") : Fd();
      if (!lock || connect_locally(daemon::RunnerFolder(folder).worker_socket())) continue;
      co_await remove_folder(state->work_folder(folder.filename().string()));
      co_await remove_folder(folder);
    } catch (const Error& error) {
      log_warning("{}", error.what());
    }
  }
}

/// It has its name only once it is locked.
Fd lock_new_runner(const daemon::RunnerFolder& folder) {
  folder.create();
  Draft lock = create_draft(folder.path());
  std::error_code ignored;
  fs::rename(lock.path, folder.path() / "lock", ignored);
  return std::move(lock.file);
}

/// Nothing of a just-in-time runner is kept, so any number of them can share a state folder.
Task<int> serve_one_job(daemon::RunnerHost* host, protocol::Registration registration, StopSignals* signals,
                        Duration idle_limit) {
  const std::string unique_name = "jit-" + make_uuid().substr(0, 8);
  const daemon::RunnerOptions options{
      .jobs = {.folder = daemon::RunnerFolder(host->state.path() / "jit" / unique_name),
               .work_folder = host->state.work_folder(unique_name)},
      .cancel_job_on_stop = true,
      .give_up_in = {RunnerState::version_refused, RunnerState::removed, RunnerState::refused}};
  const Fd lock = lock_new_runner(options.jobs.folder);
  const std::unique_ptr<daemon::Runner> runner =
      host->runner_maker()({.registration = std::move(registration)}, options);
  const Loop loop = co_await current_loop;
  TaskGroup managers(loop);
  managers.spawn(host->run());
  managers.spawn(remove_abandoned_runners(&host->state));
  if (idle_limit != Duration()) managers.spawn(retire_when_idle(runner.get(), idle_limit));
  co_await race(managers.run(runner->run()), signals->wait());
  const daemon::RunnerStatus status = runner->status();
  if (!status.job) {
    co_await remove_folder(options.jobs.folder.path());
    co_await remove_folder(options.jobs.work_folder);
  }
  const auto has_lost_one = [](const auto& pool) { return pool.second.by_result.at("lost") != 0; };
  if (runner->has_run_a_job()) co_return std::ranges::any_of(host->job_totals, has_lost_one) ? 1 : 0;
  if (status.state == RunnerState::version_refused) {
    const std::string wanted = environment_variable("ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE");
    co_return is_switched_on(wanted) ? exit_version_refused : 1;
  }
  co_return status.state == RunnerState::refused || (status.state == RunnerState::removed && !runner->has_listened())
      ? 1
      : 0;
}

class ServeCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    connection_.declare(arguments,
                        fmt::format("The configuration (default {}, if it exists)", service_config_file().string()));
    arguments.option("--jitconfig", "VALUE", &jit_config_,
                     "Run one job as this just-in-time runner, then exit; - reads standard input (or "
                     "ACTIONS_RUNNER_INPUT_JITCONFIG)");
    arguments.flag("--all-devices", &all_devices_, "Lease all accelerators to the job of a just-in-time runner");
    arguments.option("--idle-limit", "TIME", &idle_limit_,
                     "End a just-in-time runner that has got no job in this time, such as 10m");
  }

  Task<int> run(fs::path state_dir) override {
    const Loop loop = co_await current_loop;
    StopSignals signals(loop);
    const std::string from_environment = take_environment_variable("ACTIONS_RUNNER_INPUT_JITCONFIG");
    std::string jit_config = jit_config_.empty() ? from_environment : jit_config_;
    if (jit_config == "-") jit_config = trim(read_all(0, "the just-in-time configuration", config::max_config_bytes));
    if (jit_config.empty() && (all_devices_ || !jit_config_.empty() || !idle_limit_.empty()))
      throw UsageError("there is no just-in-time configuration; give it with --jitconfig");
    const std::optional<Duration> idle_limit = idle_limit_.empty() ? Duration() : config::parse_duration(idle_limit_);
    if (!idle_limit) throw UsageError("--idle-limit takes a time with its unit, such as 30s or 10m");
    std::optional<protocol::Registration> jit_runner;
    if (!jit_config.empty()) jit_runner = protocol::parse_jit_config(jit_config);
    if (jit_runner) {
      hide_from_command_line(jit_config);
      config::Config config = connection_.load(true);
      daemon::RunnerHost host(loop, state_dir, config);
      if (all_devices_) config.default_pool.devices.count = devices::Request::all;
      co_await host.configure(std::move(config));
      host.users.choose(host.settings.config(), host.state);
      const int exit_code = co_await serve_one_job(&host, std::move(*jit_runner), &signals, *idle_limit);
      co_return exit_code;
    }
    daemon::Daemon service(loop, state_dir, [this] { return connection_.load(true); });
    co_await race(service.run(), signals.wait());
    daemon::service::notify_stopping();
    co_return 0;
  }

 private:
  ConnectionFlags connection_;
  std::string jit_config_;
  std::string idle_limit_;
  bool all_devices_ = false;
};

}  // namespace

std::unique_ptr<Command> make_serve_command() {
  return std::make_unique<ServeCommand>();
}

}  // namespace harrier::cli
