#include "daemon/daemon.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/os/local_socket.hpp"
#include "base/text/json.hpp"
#include "daemon/control/control_socket.hpp"
#include "daemon/control/draining.hpp"
#include "daemon/service/service_manager.hpp"
#include "daemon/web/page_server.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;

/// As in "6 idle, 2 busy".
std::string count_states(const DaemonHealth& health) {
  std::map<RunnerState, int> counts;
  for (const RunnerStatus& runner : health.runners) ++counts[runner.state];
  std::vector<std::string> parts;
  for (const auto& [state, count] : counts) parts.push_back(fmt::format("{} {}", count, state_name(state)));
  if (!health.pools.empty()) parts.push_back(fmt::format("{} pool(s) on demand", health.pools.size()));
  return parts.empty() ? "No runner is registered; run `harrier register`" : "Runners: " + join(parts, ", ");
}

}  // namespace

Daemon::Daemon(const Loop& loop, const fs::path& state_dir, std::function<config::Config()> read_config)
    : read_config_(std::move(read_config)),
      host_(loop, state_dir, read_config_()),
      lock_(try_lock_file(host_.state.daemon_lock())),
      reload_signal_(loop),
      dispatcher_(loop, &host_.state, &host_.settings, &host_.intake, &host_.connections, &host_.devices,
                  host_.runner_maker()),
      tasks_(loop) {
  if (!lock_)
    throw Error("another daemon is serving {}; stop it, or choose another --state-dir", host_.state.path().string());
}

Daemon::Admins Daemon::admins_for(const config::Config& config) {
  Admins admins;
  for (const config::GitHubSettings* server : config.all_servers()) {
    std::optional<protocol::AdminToken> token = configured_admin_token(*server);
    const auto needs_it = [server](const config::Pool& pool) { return pool.on_demand && pool.server == server->name; };
    if (std::ranges::any_of(config.pools, needs_it) && (!token || server->url.empty())) {
      throw UsageError("an on-demand pool makes its own runners; {}",
                       server->name.empty()
                           ? "set github.url, and github.token_file or github.app_id"
                           : fmt::format("give the server '{}' a token_file or an app_id", server->name));
    }
    // A credential of systemd's may be there before the file is filled in.
    if (!token || (server->url.empty() && server->token_file.empty() && server->app_id.empty())) continue;
    if (server->url.empty())
      throw UsageError("an access token or an App needs github.url; add it to the configuration");
    admins[server->name] = std::make_shared<RunnerAdmin>(&host_.state, &host_.settings, &host_.connections, server->url,
                                                         std::move(*token));
  }
  return admins;
}

void Daemon::use_admins(const Admins& admins) {
  for (auto& [name, registry] : registries_) registry.admin.reset();
  for (const auto& [name, admin] : admins) registries_[name].admin = admin;
}

Task<> Daemon::run() {
  const Loop loop = co_await current_loop;
  use_admins(admins_for(host_.settings.config()));
  co_await host_.configure(host_.settings.config());
  update_standing_runners();
  const auto has_work = [](const auto& entry) { return entry.second.runner.has_work(); };
  // A service stays up, and learns of runners as they are registered.
  if (std::ranges::none_of(standing_, has_work) &&
      std::ranges::none_of(host_.settings.config().pools, &config::Pool::on_demand) &&
      host_.state.jit_records().empty() && !service::is_supervising()) {
    throw Error(
        "no runner is registered in {}; run `harrier register`, or give a --config with pools and github.token_file",
        host_.state.path().string());
  }
  host_.users.choose(host_.settings.config(), host_.state);
  MetricsServer metrics(loop, &host_.settings, std::bind_front(&Daemon::health, this),
                        std::bind_front(&Daemon::usage, this));
  Fd control = listen_locally(host_.state.control_socket());

  serve_standing_runners();
  update_dispatcher();
  tasks_.spawn(dispatcher_.run());
  tasks_.spawn(host_.run());
  tasks_.spawn(metrics.run());
  tasks_.spawn(host_.history.keep());
  tasks_.spawn(host_.warm_copies.keep());
  tasks_.spawn(host_.warm_images.keep());
  tasks_.spawn(record_outages());
  tasks_.spawn(serve_page_as_configured(&host_.state, &host_.settings, &page_address_));
  tasks_.spawn(serve_control_socket(std::move(control), std::bind_front(&Daemon::obey, this)));
  tasks_.spawn(reload_after(std::bind_front(&Signals::wait, &reload_signal_)));
  tasks_.spawn(reload_after(std::bind_front(&Notifier::wait, &host_.devices.hardware_changed)));
  if (service::is_supervising()) tasks_.spawn(report_to_service_manager());
  co_await tasks_.run(wait_until_done());
}

void Daemon::update_standing_runners() {
  host_.settings.remember_pools(host_.state);
  std::map<fs::path, std::optional<WantedRunner>> wanted;
  for (const auto& [path, entry] : standing_) wanted[path];
  for (const RunnerFolder& folder : host_.state.runners()) wanted[folder.path()];
  for (const config::Pool& pool : host_.settings.config().pools) {
    for (WantedRunner& runner : runners_of(pool)) wanted[host_.state.runner(runner.request.name).path()] = runner;
  }
  for (auto& [path, runner] : wanted) {
    StandingRunner& standing = standing_
                                   .try_emplace(path, StandingRunner(&host_.state, &host_.settings, &registries_,
                                                                     host_.runner_maker(), RunnerFolder(path)))
                                   .first->second.runner;
    standing.update(std::move(runner));
    if (!standing.has_work() && !standing.is_vacant() && standing.status().state == RunnerState::unregistered)
      log_warning("{}: {}", standing.status().name, standing.status().reason);
  }
  std::erase_if(standing_,
                [](const auto& entry) { return !entry.second.is_served && entry.second.runner.is_vacant(); });
}

void Daemon::update_dispatcher() {
  IgnoreCaseMap<protocol::ScaleSetClient> clients;
  for (const auto& [name, registry] : registries_) {
    if (registry.admin) clients.emplace(name, registry.admin->scale_sets());
  }
  dispatcher_.update(clients);
}

void Daemon::serve_standing_runners() {
  for (auto& [path, entry] : standing_) {
    if (!std::exchange(entry.is_served, true)) tasks_.spawn(serve(&entry));
  }
}

Task<> Daemon::serve(Entry* entry) {
  try {
    co_await entry->runner.serve();
  } catch (const std::exception& error) {
    if (is_cancellation(std::current_exception())) throw;
    log_error("{}: {}", entry->runner.status().name, error.what());
  }
  entry->is_served = false;
  runner_ended_.notify_all();
}

Task<> Daemon::wait_until_done() {
  const auto is_served = [](const auto& entry) { return entry.second.is_served; };
  const auto has_failed = [](const auto& entry) {
    const RunnerState state = entry.second.runner.status().state;
    return state == RunnerState::refused || state == RunnerState::faulty;
  };
  // One reload may take the last pool away, and the next bring another.
  while (std::ranges::any_of(standing_, is_served) || service::is_supervising() || has_reloaded_ ||
         dispatcher_.has_work()) {
    co_await runner_ended_.wait();
  }
  if (std::ranges::any_of(standing_, has_failed)) throw Error("no runner is left that could take a job");
  log_info("every runner has done its job");
}

Task<> Daemon::reload() {
  const Mutex::Turn turn = co_await reloading_.lock();
  try {
    config::Config config = read_config_();
    const Admins admins = admins_for(config);
    if (config.jobs.user != host_.settings.config().jobs.user ||
        config.user_per_runner != host_.settings.config().user_per_runner)
      log_warning("a change of jobs.user or jobs.user_per_runner takes a restart");
    if (config.work_disk != host_.settings.config().work_disk)
      log_warning("a change of disk.work_folder takes a restart");
    co_await host_.configure(std::move(config));
    use_admins(admins);
  } catch (const Error& error) {
    last_reload_failed_ = true;
    log_error("keeping the old configuration: {}", error.what());
    throw;
  }
  last_reload_failed_ = false;
  has_reloaded_ = true;
  log_info("reloaded the configuration");
  update_standing_runners();
  serve_standing_runners();
  update_dispatcher();
}

Task<> Daemon::reload_after(std::function<Task<>()> wait) {
  for (;;) {
    co_await wait();
    try {
      co_await reload();
    } catch (const Error&) {
      // It is in the log.
    }
  }
}

Task<> Daemon::report_to_service_manager() {
  service::notify_ready();
  const Duration limit = service::watchdog_limit();
  for (std::string line;;) {
    const DaemonHealth now = health();
    if (std::string fresh = count_states(now); fresh != line) service::notify_status(line = std::move(fresh));
    if (now.stuck_runner.empty()) {
      service::notify_alive();
    } else {
      log_error("{} has stopped making progress", now.stuck_runner);
    }
    co_await sleep_for(limit == Duration() ? Duration(2s) : std::min<Duration>(limit / 3, 2s));
  }
}

Task<> Daemon::record_outages() {
  for (;;) {
    host_.history.note_outages(present_outages(host_.intake, host_.devices));
    co_await host_.intake.changed.wait();
  }
}

Json Daemon::cancel_job(const Json& request) {
  const std::string runner = json_string(request, "runner");
  const std::vector<RunnerStatus> runners = health().runners;
  if (std::ranges::none_of(runners, [&runner](const RunnerStatus& each) { return iequals(each.name, runner); }))
    throw UsageError("there is no runner named '{}'; `harrier status` lists them", runner);
  const auto found = host_.running_jobs.find(runner);
  if (found == host_.running_jobs.end()) throw Error("{} has no job on this host", runner);
  RunningJob& job = *found->second;
  const std::string id = history_id_of(job.record());
  if (json_string(request, "job", id) != id) throw Error("that job has ended, and {} has another now", runner);
  job.cancel_for_operator();
  return {{"id", id}, {"name", job.record().ticket.display_name}, {"was_held", job.held.is_set()}};
}

Task<Json> Daemon::obey(Json request) {
  const std::string command = json_string(request, "command");
  if (command == "drain" || command == "resume") {
    const std::set<std::string> pools = pool_names(host_.settings.config(), host_.state, host_.intake.drains());
    const Json target = change_intake(request, pools, host_.intake, host_.devices);
    if (command == "resume" && json_string(target, "kind") != "device")
      host_.health.resume(json_string(target, "name"));
    co_return target;
  }
  if (command == "cancel") co_return cancel_job(request);
  if (command == "overview") {
    host_.devices.freshen_readings();
    co_return overview_json(health().runners, host_.devices.devices(), dispatcher_.pools(), host_.intake.drains(),
                            page_address_);
  }
  if (command == "reload") {
    co_await reload();
  } else if (command != "status") {
    throw Error("this daemon does not know the command '{}'; restart it, so that it is of this version", command);
  }
  co_return status_json(health().runners, host_.devices.devices(), process_id(), dispatcher_.pools());
}

HostUsage Daemon::usage() const {
  return {host_.devices.devices(), host_.devices.driver_faults().size(), host_.job_totals,
          free_space(host_.state.path()), host_.settings.config().disks.min_free};
}

DaemonHealth Daemon::health() const {
  DaemonHealth health{
      .runners = dispatcher_.runners(), .pools = dispatcher_.pools(), .last_reload_failed = last_reload_failed_};
  for (const auto& [path, entry] : standing_) {
    if (entry.runner.is_vacant()) continue;
    health.runners.push_back(entry.runner.status());
    if (entry.runner.is_stuck()) health.stuck_runner = health.runners.back().name;
  }
  // So that NAME-10 follows NAME-9.
  const auto order = [](const RunnerStatus& runner) {
    const std::size_t digits = runner.name.find_last_not_of("0123456789") + 1;
    return std::pair(runner.name.substr(0, digits), parse_integer(runner.name.substr(digits)));
  };
  std::ranges::stable_sort(health.runners, {}, order);
  return health;
}

}  // namespace harrier::daemon
