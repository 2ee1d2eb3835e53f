#include "cli/doctor/doctor_findings.hpp"

#include <algorithm>

#include "base/os/disks.hpp"
#include "base/os/process.hpp"
#include "base/text/json.hpp"
#include "cli/runners/version_check.hpp"
#include "container/engine/engine.hpp"
#include "daemon/control/control_socket.hpp"
#include "daemon/jobs/job_users.hpp"
#include "daemon/resources/disk_floor.hpp"
#include "daemon/resources/hardware.hpp"
#include "daemon/runners/runner_admin.hpp"
#include "daemon/runners/standing_runner.hpp"
#include "daemon/service/service_manager.hpp"
#include "executors/host.hpp"
#include "executors/node_programs.hpp"
#include "protocol/runner/runner_version.hpp"
#include "worker/actions/node_runtime.hpp"

namespace harrier::cli {
namespace {

using enum Finding::Verdict;

Finding judge_runner(const Json& runner) {
  const std::string state = json_string(runner, "state");
  const bool is_well =
      state == "idle" || state == "busy" || state == "holding" || state == "waiting" || state == "connecting";
  return {"runner " + json_string(runner, "name"),
          is_well              ? ok
          : state == "drained" ? warning
                               : error,
          state + (is_well ? "" : ": " + json_string(runner, "reason"))};
}

std::vector<Finding> examine_disks(const daemon::StateFolder& state, std::uint64_t min_free) {
  std::vector<Finding> findings;
  std::vector<fs::path> work_folders = list_folder(state.work_folders());
  work_folders.insert(work_folders.begin(), state.work_folders());
  std::string shortage = daemon::find_shortage(state.path(), min_free);
  for (const fs::path& folder : work_folders) {
    if (shortage.empty()) shortage = daemon::find_shortage(folder, min_free);
    const DiskState disk = examine_disk(folder).value_or(DiskState());
    if (!findings.empty() || (disk.runs_programs && !disk.is_read_only)) continue;
    findings.push_back({"work folder", error,
                        fmt::format("{} is mounted {}", folder.string(),
                                    disk.is_read_only ? "read-only" : "noexec, so no program in a workspace can run"),
                        "mount it with rw and exec, or choose another --state-dir"});
  }
  const std::uint64_t bytes = examine_disk(state.path()).value_or(DiskState{.free_bytes = 0}).free_bytes;
  findings.push_back(shortage.empty() ? Finding{"disk", ok, format_size(bytes) + " free for " + state.path().string()}
                                      : Finding{"disk", error, shortage, "make room there, or lower disk.min_free"});
  return findings;
}

Task<Finding> examine_docker(const config::Pool* pool) {
  const container::Settings& settings = pool->docker;
  if (!settings.enabled) co_return Finding{"docker", ok, "turned off"};
  try {
    const Loop loop = co_await current_loop;
    TaskGroup tunnels(loop);
    container::Engine engine(container::find_engine(settings.host, current_environment()), &tunnels);
    co_await tunnels.run(engine.greet());
    co_return Finding{"docker", warning,
                      fmt::format("{} {} answers. Whoever can run a job here can use it, and so become root",
                                  engine.facts().product, engine.facts().version),
                      "if jobs need no containers, set docker.enabled = false"};
  } catch (const Error& failure) {
    co_return Finding{"docker", settings.required || !settings.default_image.empty() ? error : warning, failure.what()};
  }
}

Task<Finding> examine_version(ServerAccess* servers, daemon::StoredRunner runner) {
  const auto url = protocol::GitHubUrl::parse(runner.registration.github_url);
  const config::GitHubSettings& github = servers->settings.server_of(runner);
  const bool has_token = github.is_at(url.text);
  std::string newest;
  std::string failure = "the server does not answer";
  try {
    const auto token = has_token ? daemon::configured_admin_token(github) : std::nullopt;
    Task<std::string> asking = protocol::look_up_newest_release(servers->connections.for_runner(runner), url, token);
    const std::optional<std::string> answer = co_await with_timeout(std::move(asking), std::chrono::seconds(10));
    newest = answer.value_or("");
  } catch (const Error& refusal) {
    failure = refusal.what();
  }
  const bool follows = servers->connections.versions().follows_latest(runner);
  const std::string reported =
      protocol::newer_version(servers->connections.versions().reported_by(runner), follows ? newest : "");
  Finding finding{
      "runner version", warning,
      fmt::format("Harrier implements {}, and reports {} to {}", protocol::default_runner_version, reported, url.text)};
  if (!newest.empty() && !protocol::is_older_version(reported, newest)) {
    finding.verdict = ok;
    finding.detail += ", which has no newer release";
    co_return finding;
  }
  std::optional<std::string> refusal;
  // While this is held no daemon starts, whose session the check would be in the way of.
  const Fd no_daemon = runner.registration.key ? try_lock_file(servers->state.daemon_lock()) : Fd();
  if (no_daemon) refusal = co_await find_version_refusal(servers, runner);
  if (refusal) finding.verdict = error;
  finding.detail +=
      refusal ? ", which refuses it: " + *refusal
      : newest.empty()
          ? "; whether that is new enough is not known: " + failure
          : fmt::format(", which has {}. GitHub refuses a release about two months after the next", newest);
  if (refusal || !newest.empty()) finding.fix = how_to_raise_version(*servers, runner);
  co_return finding;
}

}  // namespace

Task<std::vector<Finding>> examine_versions(const ExaminedHost* examined) {
  const Loop loop = co_await current_loop;
  const daemon::StateFolder state(examined->state_dir);
  std::vector<daemon::StoredRunner> runners = state.readable_runners();
  for (const config::GitHubSettings* server : examined->config.all_servers()) {
    if (!server->url.empty())
      runners.push_back({.registration = {.github_url = protocol::GitHubUrl::parse(server->url).text}});
  }
  std::vector<Finding> findings;
  if (runners.empty()) {
    findings.push_back(
        {"runner version", ok,
         fmt::format("Harrier implements {}; there is no server to ask yet", protocol::default_runner_version)});
    co_return findings;
  }
  ServerAccess servers(loop, examined->state_dir, examined->config);
  std::set<std::string> seen;
  for (const daemon::StoredRunner& runner : runners) {
    const std::string& url = runner.registration.github_url;
    if (url.empty() || !seen.insert(to_lower(url) + ' ' + servers.connections.versions().reported_by(runner)).second)
      continue;
    Finding finding = co_await examine_version(&servers, runner);
    findings.push_back(std::move(finding));
  }
  co_return findings;
}

Task<std::vector<Finding>> examine_runners(const ExaminedHost* examined) {
  const daemon::StateFolder state(examined->state_dir, examined->config.work_disk);
  std::vector<Finding> findings;
  const std::optional<Json> status = co_await daemon::tell_daemon(state.control_socket(), "status");
  if (status) {
    findings.push_back({"daemon", ok, "running as pid " + json_string(json_object(*status, "daemon"), "pid")});
    std::ranges::transform(json_array(*status, "runners"), std::back_inserter(findings), judge_runner);
    for (const Json& pool : json_array(*status, "on_demand_pools")) {
      findings.push_back(judge_runner(pool));
      findings.back().check = "pool " + json_string(pool, "name");
    }
  } else {
    findings.push_back({"daemon", warning, "not running",
                        fmt::format("run `{}`, or `harrier serve`", daemon::service::start_command())});
    for (const daemon::RunnerStatus& runner : daemon::stored_status(state)) {
      if (runner.state == daemon::RunnerState::faulty)
        findings.push_back({"runner " + runner.name, error, runner.reason});
    }
  }
  const auto has_token = [](const config::GitHubSettings* server) {
    return daemon::configured_admin_token(*server).has_value();
  };
  if (state.runners().empty() && std::ranges::none_of(examined->config.all_servers(), has_token))
    findings.push_back({"registration", warning, "no runner is registered", "run `harrier register`"});

  std::ranges::copy(examine_disks(state, examined->config.disks.min_free), std::back_inserter(findings));
  co_return findings;
}

Task<std::vector<Finding>> examine_tools(const ExaminedHost* examined) {
  const std::string search_path = environment_variable("PATH");
  std::vector<Finding> findings;
  for (const auto& [program, use] : {std::pair("git", "actions/checkout"),
                                     {"tar", "actions/cache"},
                                     {"bash", platform().has_linux_kernel ? "most steps" : "`shell: bash`"}}) {
    if (!find_program(program, search_path))
      findings.push_back({program, warning, fmt::format("missing; {} needs it", use), "install it"});
  }
  if (!platform().has_linux_kernel) co_return findings;
  std::map<std::string, const config::Pool*> by_engine;
  for (const config::Pool* pool : examined->config.all_pools()) {
    if (by_engine[pool->docker.host] == nullptr || pool->docker.required) by_engine[pool->docker.host] = pool;
  }
  for (const auto& each : by_engine) {
    Finding finding = co_await examine_docker(each.second);
    findings.push_back(std::move(finding));
  }
  co_return findings;
}

Task<Finding> examine_node(const ExaminedHost* examined) {
  const Loop loop = co_await current_loop;
  const std::string fix(how_to_get_node());
  const std::optional<User> user =
      can_change_user() ? find_user(daemon::job_user_name(examined->config)) : std::nullopt;
  if (can_change_user() && !user) co_return Finding{"node", warning, "not looked for, since there is no job user"};
  std::map<int, fs::path> chosen = examined->config.jobs.node;
  chosen.merge(executors::nodes_in(daemon::StateFolder(examined->state_dir).installed_nodes()));
  Finding finding{"node", error};
  const std::unique_ptr<executors::Executor> host = executors::make_host_executor(loop, user);
  try {
    worker::NodeFinder finder(chosen, program_path(), daemon::Environment::read(examined->state_dir).for_steps);
    const worker::NodeRuntime node = co_await finder.find(24, host.get());
    finding = {"node", node.major == 24 ? ok : warning,
               fmt::format("actions for Node 24 run on Node {} ({})", node.major, node.program.string()),
               node.major == 24 ? "" : fix};
  } catch (const Error& failure) {
    finding.detail = failure.what();
  }
  co_await host->end_job();
  co_return finding;
}

std::vector<Finding> examine_devices(const ExaminedHost& examined, const Json& survey) {
  std::vector<Finding> findings;
  for (const std::string& fault : json_strings(survey, "faults")) findings.push_back({"driver", error, fault});
  const Json& devices = json_array(survey, "devices");
  findings.push_back({"devices", ok, fmt::format("{} found", devices.size())});
  std::vector<std::string> not_persistent;
  for (const Json& device : devices) {
    const std::string name = json_string(device, "name");
    if (json_bool(device, "lacks_persistence")) not_persistent.push_back(name);
    if (json_string(device, "state") == "quarantined")
      findings.push_back({"device " + name, error, "quarantined: " + json_string(device, "reason"),
                          "mend it, then run `harrier resume " + name + '`'});
  }
  if (!not_persistent.empty())
    findings.push_back({"persistence mode", warning,
                        fmt::format("off for {}, so the driver sets up an idle GPU anew for each check and each job",
                                    join(not_persistent, ", ")),
                        "run `systemctl enable --now nvidia-persistenced`, then `nvidia-smi -pm 1` if it stays off"});
  const std::vector<daemon::StoredRunner> runners = daemon::StateFolder(examined.state_dir).readable_runners();
  const bool any_leases = std::ranges::any_of(runners, [](const auto& runner) { return runner.devices != 0; });
  if (!devices.empty() && !any_leases && !daemon::manages_devices(examined.config))
    findings.push_back(
        {"leases", warning, "no pool leases devices, so every job sees them all", "set devices = 1 in a pool"});
  return findings;
}

}  // namespace harrier::cli
