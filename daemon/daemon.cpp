#include "daemon/daemon.hpp"

#include <algorithm>
#include <set>

#include "base/log.hpp"
#include "daemon/control_socket.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;

RunnerStatus damaged_status(const RunnerFolder& folder, const Error& error) {
  return {.name = folder.path().filename().string(),
          .state = RunnerState::faulty,
          .reason = fmt::format("{}; run `harrier register --replace` for this runner", error.what())};
}

std::vector<std::string> comparable(const std::vector<std::string>& labels) {
  std::set<std::string> lower;
  for (const std::string& label : labels) lower.insert(to_lower(label));
  return {lower.begin(), lower.end()};
}

}  // namespace

Daemon::Daemon(Site* site) : site_(site), lock_(try_lock_file(site->state().daemon_lock())) {
  if (!lock_) {
    throw Error("another daemon is serving {}; stop it, or choose another --state-dir", site->state().path().string());
  }
  const GitHubSettings& github = site->config().github;
  if (!github.token_file.empty()) {
    if (github.url.empty()) throw UsageError("github.token_file needs github.url; add it to the configuration");
    enrolment_.emplace(
        site, github.url,
        protocol::AdminToken{protocol::AdminToken::Kind::access_token, read_token_file(github.token_file)});
  }
  seat_pools();
  seat_stored_runners();
  const auto can_serve = [this](const Seat& seat) { return seat.stored || (seat.wanted && enrolment_); };
  if (std::none_of(seats_.begin(), seats_.end(), can_serve)) {
    throw Error(
        "no runner is registered in {}; run `harrier register`, or give a --config with pools and github.token_file",
        site->state().path().string());
  }
  for (const Seat& seat : seats_) {
    if (!can_serve(seat) && seat.wanted) log_warning("{}: {}", seat.status.name, seat.status.reason);
  }
}

void Daemon::seat_pools() {
  for (const Pool& pool : site_->config().pools) {
    for (WantedRunner& wanted : runners_of(pool)) {
      seats_.push_back({.status = {.name = wanted.request.name,
                                   .pool = pool.name,
                                   .url = site_->config().github.url,
                                   .labels = pool.all_labels(),
                                   .state = RunnerState::unregistered,
                                   .reason = enrolment_ ? ""
                                                        : "not registered; run `harrier register --config FILE --token "
                                                          "TOKEN`, or set github.token_file"},
                        .wanted = std::move(wanted)});
    }
  }
}

void Daemon::seat_stored_runners() {
  std::map<fs::path, Seat*> planned;
  for (Seat& seat : seats_) planned[site_->state().runner(seat.status.name).path()] = &seat;
  for (const RunnerFolder& folder : site_->state().runners()) {
    Seat& seat = planned.contains(folder.path()) ? *planned[folder.path()] : seats_.emplace_back();
    try {
      seat.stored = folder.load_runner();
    } catch (const Error& error) {
      seat = {.status = damaged_status(folder, error)};
      log_error("{}: {}", seat.status.name, seat.status.reason);
    }
    if (!seat.stored) continue;
    const protocol::Registration& registration = seat.stored->registration;
    if (seat.wanted && comparable(seat.status.labels) != comparable(registration.labels)) {
      log_warning("{}: registered with the labels {}, not its pool's; run `harrier register --config FILE --replace`",
                  registration.name, join(registration.labels, ","));
    }
    seat.status = status_of(*seat.stored);
    if (!seat.wanted && !seat.stored->pool.empty() && !site_->config().pools.empty() &&
        !is_file(folder.job_record_file())) {
      seat.status.reason = "the configuration no longer asks for it; remove it with `harrier unregister --name`";
      log_warning("{}: {}", seat.status.name, seat.status.reason);
      seat.stored.reset();
    }
  }
}

Task<> Daemon::run() {
  Task<bool> running =
      race(serve_seats(), serve_control_socket(site_->state().control_socket(), [this] { return status(); }));
  co_await std::move(running);
}

Task<> Daemon::serve_seats() {
  TaskGroup runners(site_->loop());
  for (Seat& seat : seats_) runners.spawn_isolated(seat.status.name, serve(&seat));
  co_await runners.join();
  const auto has_failed = [](const Seat& seat) {
    return seat.status.state == RunnerState::refused || seat.status.state == RunnerState::faulty;
  };
  if (std::any_of(seats_.begin(), seats_.end(), has_failed)) throw Error("no runner is left that could take a job");
  log_info("every runner has done its job");
}

Task<> Daemon::serve(Seat* seat) {
  const bool can_enrol = seat->wanted && enrolment_;
  for (protocol::Backoff fruitless({.first_wait = 2s, .longest_wait = 10min});;) {
    if (!seat->stored && can_enrol) co_await enrol(seat);
    if (!seat->stored) co_return;
    const std::string name = seat->stored->registration.name;
    RunnerOptions options{.folder = site_->state().runner(name), .work_folder = site_->state().work_folder(name)};
    if (can_enrol) options.give_up_in = {RunnerState::removed};
    seat->status.state = RunnerState::faulty;
    seat->runner = std::make_unique<Runner>(site_, *seat->stored, std::move(options));
    co_await seat->runner->run();

    // The registration is spent: the runner was ephemeral, or the server has dropped it.
    const bool has_run_a_job = std::exchange(seat->runner, nullptr)->has_run_a_job();
    seat->status.state = RunnerState::unregistered;
    if (std::exchange(seat->stored, std::nullopt)->registration.ephemeral) co_await forget(&site_->state(), name);
    if (has_run_a_job) fruitless.reset();
    if (!has_run_a_job && can_enrol) co_await sleep_for(fruitless.next_wait());
  }
}

Task<> Daemon::enrol(Seat* seat) {
  for (protocol::Backoff backoff({.first_wait = 1s, .longest_wait = 5min}); !seat->stored;) {
    Duration wait{};
    try {
      co_await enrol_once(seat);
    } catch (const protocol::ServiceError& error) {
      seat->status.reason = error.what();
      if (std::exchange(enrolment_failure_, error.kind) != error.kind) log_error("{}", error.what());
      if (!error.may_pass()) {
        seat->status.state = RunnerState::refused;
        co_return;
      }
      wait = backoff.next_wait(error.retry_after);
    }
    if (!seat->stored) co_await sleep_for(wait);
  }
}

Task<> Daemon::enrol_once(Seat* seat) {
  const Mutex::Turn turn = co_await enrolling_.lock();
  WantedRunner wanted = seat->wanted.value();
  // The name is this host's own, so a namesake on the server is an earlier self.
  wanted.request.replace = true;
  seat->stored = co_await enrolment_->enrol_and_save(std::move(wanted));
  seat->status = status_of(*seat->stored);
  enrolment_failure_.reset();
  log_info("{}: registered", seat->status.name);
}

std::string Daemon::status() const {
  std::vector<RunnerStatus> runners;
  for (const Seat& seat : seats_) runners.push_back(seat.runner ? seat.runner->status() : seat.status);
  return status_json(runners, process_id());
}

std::vector<RunnerStatus> stored_status(const StateFolder& state) {
  std::vector<RunnerStatus> runners;
  for (const RunnerFolder& folder : state.runners()) {
    try {
      RunnerStatus status = status_of(folder.load_runner().value());
      status.reason = "no daemon is running; start `harrier serve`";
      status.job = folder.load_job();
      runners.push_back(std::move(status));
    } catch (const Error& error) {
      runners.push_back(damaged_status(folder, error));
    }
  }
  return runners;
}

}  // namespace harrier::daemon
