#include "base/log.hpp"
#include "cli/runners/connection_flags.hpp"
#include "daemon/daemon.hpp"
#include "daemon/service/systemd.hpp"

namespace harrier::cli {
namespace {

using daemon::RunnerState;

/// What actions-runner-controller takes to mean an outdated runner.
constexpr int exit_version_refused = 7;

Task<> remove_folder(fs::path folder) {
  return run_blocking([folder = std::move(folder)](const std::stop_token&) { remove_tree(folder); });
}

/// Nothing of a just-in-time runner is kept, so any number of them can share a state folder.
Task<int> serve_one_job(daemon::RunnerHost* host, protocol::Registration registration, StopSignals* signals) {
  const std::string unique_name = "jit-" + make_uuid().substr(0, 8);
  const daemon::RunnerOptions options{
      .jobs = {.folder = daemon::RunnerFolder(host->state.path() / "jit" / unique_name),
               .work_folder = host->state.work_folder(unique_name)},
      .cancel_job_on_stop = true,
      .give_up_in = {RunnerState::version_refused, RunnerState::removed, RunnerState::refused}};
  const std::unique_ptr<daemon::Runner> runner =
      host->runner_maker()({.registration = std::move(registration)}, options);
  const Loop loop = co_await current_loop;
  TaskGroup managers(loop);
  managers.spawn(host->run());
  co_await race(managers.run(runner->run()), signals->wait());
  const daemon::RunnerStatus status = runner->status();
  if (!status.job) {
    co_await remove_folder(options.jobs.folder.path());
    co_await remove_folder(options.jobs.work_folder);
  }
  if (runner->has_run_a_job()) co_return 0;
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
                        fmt::format("The configuration (default {}, if it exists)", config::default_config_file));
    arguments.option("--jitconfig", "VALUE", &jit_config_,
                     "Run one job as this just-in-time runner, then exit; - reads standard input (or "
                     "ACTIONS_RUNNER_INPUT_JITCONFIG)");
    arguments.flag("--all-devices", &all_devices_, "Lease all accelerators to the job of a just-in-time runner");
  }

  Task<int> run(fs::path state_dir) override {
    const Loop loop = co_await current_loop;
    StopSignals signals(loop);
    const std::string from_environment = take_environment_variable("ACTIONS_RUNNER_INPUT_JITCONFIG");
    std::string jit_config = jit_config_.empty() ? from_environment : jit_config_;
    if (jit_config == "-") jit_config = trim(read_all(0, "the just-in-time configuration", config::max_config_bytes));
    if (jit_config.empty() && (all_devices_ || !jit_config_.empty()))
      throw UsageError("there is no just-in-time configuration; give it with --jitconfig");
    std::optional<protocol::Registration> jit_runner;
    if (!jit_config.empty()) jit_runner = protocol::parse_jit_config(jit_config);
    if (jit_runner) {
      hide_from_command_line(jit_config);
      config::Config config = connection_.load(true);
      daemon::RunnerHost host(loop, state_dir, config);
      if (all_devices_) config.default_pool.devices.count = devices::Request::all;
      co_await host.configure(std::move(config));
      host.users.choose(host.settings.config(), host.state);
      const int exit_code = co_await serve_one_job(&host, std::move(*jit_runner), &signals);
      co_return exit_code;
    }
    daemon::Daemon service(loop, state_dir, [this] { return connection_.load(true); });
    co_await race(service.run(), signals.wait());
    daemon::systemd::notify_stopping();
    co_return 0;
  }

 private:
  ConnectionFlags connection_;
  std::string jit_config_;
  bool all_devices_ = false;
};

}  // namespace

std::unique_ptr<Command> make_serve_command() {
  return std::make_unique<ServeCommand>();
}

}  // namespace harrier::cli
