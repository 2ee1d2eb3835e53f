#include <algorithm>
#include <array>

#include "base/text/columns.hpp"
#include "base/text/json.hpp"
#include "cli/host/this_host.hpp"
#include "daemon/control/control_socket.hpp"
#include "daemon/runners/standing_runner.hpp"

namespace harrier::cli {
namespace {

std::string describe_activity(const Json& runner) {
  std::vector<std::string> parts;
  if (const Json& job = json_member(runner, "job"); job.is_object()) {
    const WallTime start = parse_time(json_string(job, "started_at")).value_or(WallClock::now());
    parts.push_back(fmt::format("'{}' of {}, for {}", json_string(job, "name"), json_string(job, "repository"),
                                format_duration(std::chrono::duration_cast<Duration>(WallClock::now() - start))));
  }
  if (std::string reason = json_string(runner, "reason"); !reason.empty()) parts.push_back(std::move(reason));
  return join(parts, "; ");
}

void print_versions(const Json& status) {
  std::set<std::string> reported;
  for (const char* list : {"runners", "on_demand_pools"}) {
    for (const Json& entry : json_array(status, list)) reported.insert(json_string(entry, "runner_version"));
  }
  reported.erase("");
  const std::string implemented = json_string(json_object(status, "daemon"), "implements");
  if (implemented.empty()) return;
  fmt::print("It implements actions/runner {}{}{}.\n", implemented, reported.empty() ? "" : ", and reports ",
             join({reported.begin(), reported.end()}, " and "));
}

void print_status(const Json& status, const fs::path& state_dir) {
  const Json& daemon = json_member(status, "daemon");
  if (daemon.is_object()) {
    fmt::print("Harrier {} is serving {} (pid {}).\n", json_string(daemon, "version"), state_dir.string(),
               json_string(daemon, "pid"));
    print_versions(status);
  } else {
    fmt::print("No daemon is serving {}.\n", state_dir.string());
  }
  std::vector<std::vector<std::string>> rows{{"RUNNER", "POOL", "LABELS", "STATE", ""}};
  for (const Json& runner : json_array(status, "runners")) {
    rows.push_back({json_string(runner, "name"), json_string(runner, "pool", "-"),
                    join(json_strings(runner, "labels"), ","), json_string(runner, "state"),
                    describe_activity(runner)});
  }
  std::vector<std::vector<std::string>> pools{{"ON-DEMAND POOL", "SCALE SET", "JOBS", "STATE", ""}};
  for (const Json& pool : json_array(status, "on_demand_pools")) {
    pools.push_back({json_string(pool, "name"), json_string(pool, "scale_set"),
                     json_string(pool, "assigned_jobs") + " of " + json_string(pool, "capacity"),
                     json_string(pool, "state"), json_string(pool, "reason")});
  }
  if (rows.size() + pools.size() == 2)
    return fmt::print("No runner is registered there; add one with `harrier register`.\n");
  if (pools.size() > 1) fmt::print("{}{}", format_table(std::move(pools)), rows.size() > 1 ? "\n" : "");
  if (rows.size() > 1) fmt::print("{}", format_table(std::move(rows)));
  if (json_array(status, "devices").empty()) return;
  fmt::print("\n");
  print_devices(json_array(status, "devices"));
}

class StatusCommand final : public Command {
 public:
  void declare(Arguments& arguments) override { arguments.flag("--json", &json_, "Print JSON"); }

  Task<int> run(fs::path state_dir) override {
    const daemon::StateFolder state(state_dir);
    const std::optional<Json> live = co_await daemon::tell_daemon(state.control_socket(), "status");
    const Json status = live ? *live : daemon::status_json(daemon::stored_status(state), {}, 0);
    const bool is_blind = misses_the_service(state_dir);
    if (json_) {
      fmt::print("{}\n", dump_json(status, 2));
    } else if (!is_blind || live || !json_array(status, "runners").empty()) {
      print_status(status, state.path());
    }
    if (is_blind)
      fmt::print(json_ ? stderr : stdout, "{}\n",
                 platform().has_linux_kernel ? "Without root this cannot see the service; run `sudo harrier status`."
                                             : "This cannot see the service; run it as administrator.");
    co_return 0;
  }

 private:
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_status_command() {
  return std::make_unique<StatusCommand>();
}

}  // namespace harrier::cli
