#include <algorithm>

#include "base/text/json.hpp"
#include "cli/host/this_host.hpp"
#include "daemon/control/control_socket.hpp"
#include "daemon/control/draining.hpp"
#include "daemon/runner_host.hpp"
#include "daemon/runners/standing_runner.hpp"

namespace harrier::cli {
namespace {

/// Whether a job still runs on what was drained, by the daemon's status.
bool is_still_busy(const Json& status, const Json& target) {
  const std::string kind = json_string(target, "kind");
  const std::string name = json_string(target, "name");
  if (kind == "device") {
    return std::ranges::any_of(json_array(status, "devices"), [&name](const Json& device) {
      return (iequals(json_string(device, "name"), name) || iequals(json_string(device, "id"), name)) &&
             json_string(device, "state") == "leased";
    });
  }
  return std::ranges::any_of(json_array(status, "runners"), [&](const Json& runner) {
    return (kind == "host" || iequals(json_string(runner, "pool"), name)) &&
           (json_string(runner, "state") == "busy" || json_member(runner, "job").is_object());
  });
}

/// `drain` and `resume`. With no daemon they change the state folder, for the next one to find.
class IntakeCommand final : public Command {
 public:
  explicit IntakeCommand(std::string name) : name_(std::move(name)) {}

  void declare(Arguments& arguments) override {
    arguments.optional_positional("NAME", &target_, "A pool or a device (default: the whole host)");
    arguments.option("--pool", "NAME", &pool_, "This pool");
    arguments.option("--device", "NAME", &device_, "This device, by its name or id");
    if (name_ == "drain") arguments.flag("--wait", &wait_, "Return only when its jobs have ended");
    config_.declare(arguments);
  }

  Task<int> run(fs::path state_dir) override {
    const Loop loop = co_await current_loop;
    if (!target_.empty() + !pool_.empty() + !device_.empty() > 1) throw UsageError("name one pool or one device");
    const daemon::StateFolder state(state_dir);
    const Json request{{"command", name_}, {"name", target_}, {"pool", pool_}, {"device", device_}};
    std::optional<Json> target = co_await daemon::ask_daemon(state.control_socket(), request);
    if (!target) {
      // Someone who forgot sudo must not believe that the host is drained.
      if (!is_folder(state.path()))
        throw Error("nothing is served from {}; run this as the daemon's user, or give --state-dir",
                    state.path().string());
      daemon::RunnerHost host(loop, state_dir, config_.load());
      co_await host.configure(host.settings.config());
      const std::set<std::string> pools = daemon::pool_names(host.settings.config(), state, host.intake.drains());
      target.emplace(daemon::change_intake(request, pools, host.intake, host.devices));
    }
    const std::string name = json_string(*target, "name");
    fmt::print("The {}{}{} {}.\n", json_string(*target, "kind"), name.empty() ? "" : " ", name,
               name_ == "drain" ? "takes no new jobs; those that have begun run on" : "takes jobs again");
    std::fflush(stdout);
    // A job that was on its way has arrived by then.
    if (wait_) co_await sleep_for(std::chrono::seconds(3));
    while (wait_) {
      std::optional<Json> status = co_await daemon::tell_daemon(state.control_socket(), "status");
      if (!status) status.emplace(daemon::status_json(daemon::stored_status(state), {}, 0));
      if (!is_still_busy(*status, *target)) break;
      co_await sleep_for(std::chrono::milliseconds(500));
    }
    co_return 0;
  }

 private:
  std::string name_;
  std::string target_;
  std::string pool_;
  std::string device_;
  bool wait_ = false;
  ConfigFlag config_;
};

class ReloadCommand final : public Command {
 public:
  void declare(Arguments&) override {}

  Task<int> run(fs::path state_dir) override {
    const std::optional<Json> status =
        co_await daemon::tell_daemon(daemon::StateFolder(state_dir).control_socket(), "reload");
    if (!status) throw Error("no daemon is serving {}; start `harrier serve`", state_dir.string());
    fmt::print("The daemon has reloaded its configuration.\n");
    co_return 0;
  }
};

}  // namespace

std::unique_ptr<Command> make_drain_command() {
  return std::make_unique<IntakeCommand>("drain");
}

std::unique_ptr<Command> make_resume_command() {
  return std::make_unique<IntakeCommand>("resume");
}

std::unique_ptr<Command> make_reload_command() {
  return std::make_unique<ReloadCommand>();
}

}  // namespace harrier::cli
