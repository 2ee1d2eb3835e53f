#include "daemon/daemon.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/os/local_socket.hpp"
#include "base/text/json.hpp"
#include "daemon/control/control_socket.hpp"
#include "daemon/control/draining.hpp"
#include "daemon/service/systemd.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;

std::shared_ptr<RunnerAdmin> admin_for(Site* site, const config::Config& config) {
  const config::GitHubSettings& github = config.github;
  std::optional<protocol::AdminToken> token = configured_admin_token(github);
  if (std::ranges::any_of(config.pools, &config::Pool::on_demand) && (!token || github.url.empty()))
    throw UsageError("an on-demand pool makes its own runners; set github.url, and github.token_file or github.app_id");
  // A credential of systemd's may be there before the file is filled in.
  if (!token || (github.url.empty() && github.token_file.empty() && github.app_id.empty())) return nullptr;
  if (github.url.empty()) throw UsageError("an access token or an App needs github.url; add it to the configuration");
  return std::make_shared<RunnerAdmin>(site, github.url, std::move(*token));
}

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

Daemon::Daemon(Site* site, std::function<config::Config()> read_config)
    : site_(site),
      read_config_(std::move(read_config)),
      lock_(try_lock_file(site->state().daemon_lock())),
      hang_up_(site->loop(), {SIGHUP}),
      dispatcher_(site),
      tasks_(site->loop()) {
  if (!lock_)
    throw Error("another daemon is serving {}; stop it, or choose another --state-dir", site->state().path().string());
}

Task<> Daemon::run() {
  registry_.admin = admin_for(site_, site_->config());
  co_await site_->configure(site_->config());
  update_seats();
  const auto has_work = [](const auto& place) { return place.second.seat.has_work(); };
  // A service stays up, and learns of runners as they are registered.
  if (std::ranges::none_of(places_, has_work) &&
      std::ranges::none_of(site_->config().pools, &config::Pool::on_demand) && site_->state().jit_records().empty() &&
      !systemd::is_supervising()) {
    throw Error(
        "no runner is registered in {}; run `harrier register`, or give a --config with pools and github.token_file",
        site_->state().path().string());
  }
  site_->users.choose(site_->config(), site_->state());
  MetricsServer metrics(site_, std::bind_front(&Daemon::health, this));
  Fd control = listen_locally(site_->state().control_socket());

  serve_seats();
  update_dispatcher();
  tasks_.spawn(dispatcher_.run());
  tasks_.spawn(site_->run_managers());
  tasks_.spawn(metrics.run());
  tasks_.spawn(serve_control_socket(std::move(control), std::bind_front(&Daemon::obey, this)));
  tasks_.spawn(reload_after(std::bind_front(&Signals::wait, &hang_up_)));
  tasks_.spawn(reload_after(std::bind_front(&Notifier::wait, &site_->hardware_changed)));
  if (systemd::is_supervising()) tasks_.spawn(report_to_systemd());
  co_await tasks_.run(wait_until_done());
}

void Daemon::update_seats() {
  std::map<fs::path, std::optional<WantedRunner>> wanted;
  for (const auto& [path, place] : places_) wanted[path];
  for (const RunnerFolder& folder : site_->state().runners()) wanted[folder.path()];
  for (const config::Pool& pool : site_->config().pools) {
    for (WantedRunner& runner : runners_of(pool)) wanted[site_->state().runner(runner.request.name).path()] = runner;
  }
  for (auto& [path, runner] : wanted) {
    StandingRunner& seat =
        places_.try_emplace(path, StandingRunner(site_, &registry_, RunnerFolder(path))).first->second.seat;
    seat.update(std::move(runner));
    if (!seat.has_work() && !seat.is_vacant() && seat.status().state == RunnerState::unregistered)
      log_warning("{}: {}", seat.status().name, seat.status().reason);
  }
  std::erase_if(places_, [](const auto& place) { return !place.second.is_served && place.second.seat.is_vacant(); });
}

void Daemon::update_dispatcher() {
  dispatcher_.update(registry_.admin ? std::optional(registry_.admin->scale_sets()) : std::nullopt);
}

void Daemon::serve_seats() {
  for (auto& [path, place] : places_) {
    if (!std::exchange(place.is_served, true)) tasks_.spawn(serve(&place));
  }
}

Task<> Daemon::serve(Place* place) {
  try {
    co_await place->seat.serve();
  } catch (const std::exception& error) {
    if (is_cancellation(std::current_exception())) throw;
    log_error("{}: {}", place->seat.status().name, error.what());
  }
  place->is_served = false;
  seat_ended_.notify_all();
}

Task<> Daemon::wait_until_done() {
  const auto is_served = [](const auto& place) { return place.second.is_served; };
  const auto has_failed = [](const auto& place) {
    const RunnerState state = place.second.seat.status().state;
    return state == RunnerState::refused || state == RunnerState::faulty;
  };
  // One reload may take the last pool away, and the next bring another.
  while (std::ranges::any_of(places_, is_served) || systemd::is_supervising() || has_reloaded_ ||
         dispatcher_.has_work()) {
    co_await seat_ended_.wait();
  }
  if (std::ranges::any_of(places_, has_failed)) throw Error("no runner is left that could take a job");
  log_info("every runner has done its job");
}

Task<> Daemon::reload() {
  const Mutex::Turn turn = co_await reloading_.lock();
  try {
    config::Config config = read_config_();
    std::shared_ptr<RunnerAdmin> admin = admin_for(site_, config);
    if (config.jobs.user != site_->config().jobs.user || config.user_per_runner != site_->config().user_per_runner)
      log_warning("a change of jobs.user or jobs.user_per_runner takes a restart");
    co_await site_->configure(std::move(config));
    registry_.admin = std::move(admin);
  } catch (const Error& error) {
    last_reload_failed_ = true;
    log_error("keeping the old configuration: {}", error.what());
    throw;
  }
  last_reload_failed_ = false;
  has_reloaded_ = true;
  log_info("reloaded the configuration");
  update_seats();
  serve_seats();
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

Task<> Daemon::report_to_systemd() {
  systemd::notify_ready();
  const Duration limit = systemd::watchdog_limit();
  for (std::string line;;) {
    const DaemonHealth now = health();
    if (std::string fresh = count_states(now); fresh != line) systemd::notify_status(line = std::move(fresh));
    if (now.stuck_runner.empty()) {
      systemd::notify_alive();
    } else {
      log_error("{} has stopped making progress", now.stuck_runner);
    }
    co_await sleep_for(limit == Duration() ? Duration(2s) : std::min<Duration>(limit / 3, 2s));
  }
}

Task<Json> Daemon::obey(Json request) {
  const std::string command = json_string(request, "command");
  if (command == "drain" || command == "resume") co_return change_intake(*site_, request);
  if (command == "reload") {
    co_await reload();
  } else if (command != "status") {
    throw Error("this daemon does not know the command '{}'; restart it, so that it is of this version", command);
  }
  co_return status_json(health().runners, site_->devices.devices(), process_id(), dispatcher_.pools());
}

DaemonHealth Daemon::health() const {
  DaemonHealth health{
      .runners = dispatcher_.runners(), .pools = dispatcher_.pools(), .last_reload_failed = last_reload_failed_};
  for (const auto& [path, place] : places_) {
    if (place.seat.is_vacant()) continue;
    health.runners.push_back(place.seat.status());
    if (place.seat.is_stuck()) health.stuck_runner = health.runners.back().name;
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
