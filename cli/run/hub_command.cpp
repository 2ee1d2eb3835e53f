#include "base/os/async_fd.hpp"
#include "base/os/host.hpp"
#include "base/os/terminal.hpp"
#include "cli/commands.hpp"
#include "cli/run/hub_flags.hpp"
#include "config/config.hpp"
#include "hub/hub.hpp"
#include "protocol/runner/runner_version.hpp"

namespace harrier::cli {
namespace {

constexpr int day_seconds = 86400;

class HubCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.option("--listen", "ADDR:PORT", &listen_, "Where to listen; port 0 picks a free one (" + listen_ + ")");
    arguments.option("--host-name", "NAME", &options_.host_names,
                     "A name or address by which other machines reach the hub");
    actions_.declare(arguments);
    arguments.option("--runner-group", "NAME", &options_.runner_groups, "A runner group to have beside Default");
    arguments.flag("--wait-for-runners", &options_.wait_for_runners,
                   "Keep a job queued that no registered runner matches, instead of failing it");
    arguments.option("--registration-flow", "FLOW", &flow_,
                     "How runners register: pipelines (the default) or runner-admin");
    arguments.flag("--broker-migration", &options_.broker_migration,
                   "Register runners for the legacy poll, which sends them on to the broker");
    arguments.flag("--legacy", &options_.legacy,
                   "Hand out jobs in the legacy protocol, as GitHub Enterprise Server does");
    arguments.option("--minimum-runner-version", "VERSION", &options_.minimum_runner_version,
                     "Refuse the polls of older runners");
    arguments.number("--lock-seconds", &lock_seconds_, 1, day_seconds,
                     "How long a job outlives the last renewal of its lock (600)");
    arguments.number("--poll-seconds", &poll_seconds_, 1, 90, "How long a poll with no message is held (50)");
    arguments.number("--session-seconds", &session_seconds_, 1, day_seconds,
                     "How long a session outlives its last poll (120)");
    arguments.number("--assignment-seconds", &assignment_seconds_, 1, day_seconds,
                     "How long a scale set has to start a job that it acquired (600)");
    arguments.number("--token-seconds", &token_seconds_, 1, day_seconds, "How long a runner's token lasts (3000)");
  }

  Task<int> run(fs::path state_dir) override {
    const Loop loop = co_await current_loop;
    keep_freed_memory();
    StopSignals signals(loop);
    const hub::HubOptions options = checked_options(state_dir);
    hub::Hub hub(loop, options);
    write_all(standard_output, greeting(hub, options.folder));
    Task<bool> serving = race(hub.serve(), signals.wait());
    co_await std::move(serving);
    co_return 0;
  }

 private:
  hub::HubOptions checked_options(const fs::path& state_dir) const {
    hub::HubOptions options = options_;
    options.folder = state_dir / "hub";
    options.standing = true;
    options.listen = ListenAddress::parse(listen_);
    actions_.apply(options);
    if (flow_ != "pipelines" && flow_ != "runner-admin") {
      throw UsageError("--registration-flow is pipelines or runner-admin, not '{}'", flow_);
    }
    if (options.legacy && (options.broker_migration || flow_ != "pipelines"))
      throw UsageError("--legacy goes with neither --broker-migration nor another registration flow");
    if (flow_ == "runner-admin") {
      if (options.broker_migration) throw UsageError("--broker-migration needs the pipelines registration flow");
      options.registration_flow = hub::RegistrationFlow::runner_admin;
    }
    if (!options.minimum_runner_version.empty() && !protocol::is_version_number(options.minimum_runner_version)) {
      throw UsageError("--minimum-runner-version takes three numbers, as in 2.338.2");
    }
    for (const std::string& name : options.host_names) {
      if (name.empty() ||
          to_lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.:-_") != std::string::npos) {
        throw UsageError("--host-name takes a host's name or its IP address, not '{}'", name);
      }
    }
    options.lock_time = std::chrono::seconds(lock_seconds_);
    options.poll_time = std::chrono::seconds(poll_seconds_);
    options.session_time = std::chrono::seconds(session_seconds_);
    options.assignment_time = std::chrono::seconds(assignment_seconds_);
    options.token_time = std::chrono::seconds(token_seconds_);
    return options;
  }

  static std::string greeting(const hub::Hub& hub, const fs::path& folder) {
    const auto quoted = [](const fs::path& path) { return '\'' + replace_all(path.string(), "'", R"('\'')") + '\''; };
    return fmt::format(
        "The hub listens on {0}\n"
        "Register a runner:\n"
        "  harrier register --url {0}/local --ca-file {1} --token \"$(cat {2})\" --labels LABELS\n"
        "Run a workflow:\n"
        "  harrier run WORKFLOW --hub {0} --ca-file {1} --hub-token-file {2}\n",
        hub.url(), quoted(folder / "ca.pem"), quoted(folder / "token"));
  }

  hub::HubOptions options_;
  ActionsFlags actions_;
  std::string listen_ = "127.0.0.1:8470";
  std::string flow_ = "pipelines";
  int lock_seconds_ = static_cast<int>(options_.lock_time.count());
  int poll_seconds_ = static_cast<int>(options_.poll_time.count());
  int session_seconds_ = static_cast<int>(options_.session_time.count());
  int assignment_seconds_ = static_cast<int>(options_.assignment_time.count());
  int token_seconds_ = static_cast<int>(options_.token_time.count());
};

}  // namespace

std::unique_ptr<Command> make_hub_command() {
  return std::make_unique<HubCommand>();
}

}  // namespace harrier::cli
