#include "daemon/runner.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "base/log.hpp"
#include "protocol/run_service.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;
using protocol::ServiceError;
using protocol::WorkerOrder;

// A stop must take seconds, whatever the server does.
constexpr Duration take_grace = 3s;
constexpr Duration close_limit = 2s;
// Long enough for the signal ladder, which takes 10 s.
constexpr Duration grace_on_stop = 10s;
constexpr int hasty_polls_allowed = 10;

void relay_worker_log(const std::string& runner_name, const fs::path& file) {
  constexpr std::size_t most_relayed = 64 << 10;
  if (!is_file(file)) return;
  for (const std::string& line : split_list(read_at(open_for_reading(file).get(), 0, most_relayed), "\n")) {
    write_log(contains(line, "Z debug: ") ? LogLevel::debug : LogLevel::warning, runner_name + ": worker: " + line);
  }
}

}  // namespace

Runner::Runner(Site* site, StoredRunner stored, RunnerOptions options)
    : site_(site),
      stored_(std::move(stored)),
      options_(std::move(options)),
      connection_(site->connection(stored_)),
      session_(protocol::Session::create(connection_, stored_.registration)),
      backoff_({.first_wait = 500ms, .longest_wait = 30s}),
      tasks_(site->loop()) {}

RunnerStatus Runner::status() const {
  RunnerStatus status = status_of(stored_);
  status.state = worker_ ? RunnerState::busy : state_;
  status.reason = reason_;
  if (worker_) status.job = worker_->job();
  return status;
}

Task<> Runner::run() {
  options_.folder.create();
  restore();
  Task<> serving = finally(tasks_.run(listen()), wind_down());
  co_await std::move(serving);
}

void Runner::restore() {
  // Without either file the runner still works: the server lets a session and a job's lock expire.
  try {
    if (std::optional<protocol::SessionHandle> session = options_.folder.load_session()) {
      session_->resume(std::move(*session));
      session_open_ = true;
      state_ = RunnerState::idle;
    }
  } catch (const Error& error) {
    log_warning("{}: {}; opening a new session", name(), error.what());
  }
  try {
    if (std::optional<JobRecord> job = options_.folder.load_job()) {
      log_info("{}: adopting the job '{}'", name(), job->ticket.display_name);
      worker_ = WorkerHandle::adopt(site_->loop(), options_.folder, std::move(*job));
      tasks_.spawn(see_job_out());
    }
  } catch (const Error& error) {
    log_warning("{}: {}; the job that it records cannot be reported", name(), error.what());
  }
}

bool Runner::is_finished() const {
  const std::vector<RunnerState>& fatal = options_.give_up_in;
  return !worker_ && (std::count(fatal.begin(), fatal.end(), state_) != 0 ||
                      (stored_.registration.ephemeral && (has_run_a_job_ || state_ == RunnerState::removed)));
}

Task<> Runner::listen() {
  while (!is_finished()) {
    std::optional<Trouble> trouble;
    const SteadyClock::time_point start = SteadyClock::now();
    try {
      co_await listen_once();
    } catch (const ServiceError& error) {
      if (session_->fall_back()) continue;
      trouble = judge_failure(error, connection_.runner_version, backoff_);
    } catch (const std::exception& error) {
      if (is_cancellation(std::current_exception())) throw;
      trouble = Trouble{RunnerState::faulty, error.what(), backoff_.next_wait()};
    }
    last_poll_timed_out_ = trouble && elapsed_since(start) >= 30s;
    if (trouble) co_await recover(std::move(*trouble));
  }
}

Task<> Runner::listen_once() {
  if (!session_open_) {
    const protocol::SessionHandle session = co_await session_->open();
    session_open_ = has_listened_ = true;
    options_.folder.save_session(session);
    set_state(RunnerState::idle);
  }
  const bool busy = worker_ != nullptr;
  if (!busy && waiting_offer_) {
    Task<> taking = with_grace(take(*std::exchange(waiting_offer_, std::nullopt)), take_grace);
    co_await std::move(taking);
    // An offer that cannot be taken may come again at once.
    if (!worker_ && hasty_polls_ > hasty_polls_allowed) co_await pause(1s);
    co_return;
  }
  const SteadyClock::time_point start = SteadyClock::now();
  std::optional<std::optional<protocol::Message>> reply;
  // The server learns that the runner is free only from a new poll.
  Task<bool> polling = race(store_result(session_->poll(busy), &reply), watch_poll(busy));
  co_await std::move(polling);
  if (!reply) co_return;
  backoff_.reset();
  set_state(RunnerState::idle);
  if (reply->has_value()) co_await handle(std::move(**reply));
  // A server that repeats itself at once, for ever, must not be asked at full speed.
  hasty_polls_ = elapsed_since(start) < 500ms ? hasty_polls_ + 1 : 0;
  if (hasty_polls_ > hasty_polls_allowed) co_await pause(1s);
}

Task<> Runner::watch_poll(bool busy) {
  const bool changed = co_await with_timeout(wait_until_busy_is(!busy), 2s);
  if (changed) co_return;
  // Failures mostly come at once, so a poll that the server is holding means that the trouble is over.
  if (!last_poll_timed_out_) set_state(RunnerState::idle);
  co_await wait_until_busy_is(!busy);
}

Task<> Runner::wait_until_busy_is(bool busy) {
  while ((worker_ != nullptr) != busy) co_await worker_changed_.wait();
}

Task<> Runner::pause(Duration wait) {
  // A job's end cuts the wait short, since an ephemeral runner is then done.
  if (is_finished() || (waiting_offer_ && !worker_ && state_ == RunnerState::idle)) co_return;
  co_await worker_changed_.wait_for(wait);
}

Task<> Runner::recover(Trouble trouble) {
  // The server forgets an ephemeral runner with its job's end, a moment before the worker exits.
  const bool expected = stored_.registration.ephemeral && worker_ && trouble.drop_session;
  if (!expected) set_state(trouble.state, std::move(trouble.reason));
  if (trouble.drop_session && session_open_) {
    co_await close_session();
    session_open_ = false;
    options_.folder.forget_session();
  }
  co_await pause(trouble.wait);
}

void Runner::set_state(RunnerState state, std::string reason) {
  if (state != state_) {
    if (state == RunnerState::idle) {
      log_info("{}: listening for jobs", name());
    } else {
      write_log(state == RunnerState::connecting ? LogLevel::info : LogLevel::error, name() + ": " + reason);
    }
  }
  state_ = state;
  reason_ = std::move(reason);
}

Task<> Runner::handle(protocol::Message message) {
  if (auto* offer = std::get_if<protocol::JobOffer>(&message)) {
    if (worker_ && iequals(offer->request_id, worker_->job().ticket.job_id)) co_return;
    // The official runner kills its job here. This one asks the server whether that job is really over.
    if (worker_ && !waiting_offer_) worker_->send({.kind = WorkerOrder::Kind::check_lock});
    waiting_offer_ = std::move(*offer);
  } else if (const auto* cancellation = std::get_if<protocol::JobCancellation>(&message)) {
    if (!worker_ || job_cancelled_ || !iequals(cancellation->job_id, worker_->job().ticket.job_id)) co_return;
    log_info("{}: cancelling the job '{}'", name(), worker_->job().ticket.display_name);
    job_cancelled_ = true;
    worker_->send({.kind = WorkerOrder::Kind::cancel, .grace = std::max<Duration>(cancellation->timeout, 60s) - 15s});
  } else if (const auto* shutdown = std::get_if<protocol::ShutdownRequest>(&message)) {
    throw ServiceError(ServiceError::Kind::runner_gone,
                       "the server asked this runner to shut down (" + shutdown->reason + ")");
  } else if (const auto* other = std::get_if<protocol::OtherMessage>(&message)) {
    if (iequals(other->type, "PipelineAgentJobRequest")) {
      log_error("{}: a job came in GitHub Enterprise Server's older protocol, which this version cannot run", name());
    } else {
      log_info("{}: ignoring a message of the type {}", name(), other->type);
    }
  }
}

Task<> Runner::take(protocol::JobOffer offer) {
  std::string message;
  try {
    message = co_await session_->acquire(std::move(offer));
  } catch (const ServiceError& error) {
    const bool withdrawn = error.kind == ServiceError::Kind::not_found || error.kind == ServiceError::Kind::conflict;
    write_log(withdrawn ? LogLevel::info : LogLevel::warning, name() + ": " + error.what());
    if (!withdrawn) session_->fall_back();
    co_return;
  }
  const protocol::JobTicket ticket = protocol::read_job_ticket(parse_json(message, "the job message"));
  std::string failure;
  try {
    start_worker(ticket, std::move(message));
  } catch (const Error& error) {
    failure = fmt::format("The runner could not start this job: {}.", error.what());
  }
  if (!failure.empty()) co_await fail_job(ticket, std::move(failure));
}

void Runner::start_worker(protocol::JobTicket ticket, std::string job_message) {
  site_->prepare_work_folder(options_.work_folder);
  const protocol::Assignment assignment{.runner_name = name(),
                                        .runner_version = connection_.runner_version,
                                        .user_agent_suffix = connection_.user_agent_suffix,
                                        .github_url = stored_.registration.github_url,
                                        .ca_pem = site_->ca_pem(stored_),
                                        .work_folder = options_.work_folder,
                                        .spool_folder = options_.folder.path(),
                                        .action_store = site_->state().action_store(),
                                        .job_record = options_.folder.job_record_file(),
                                        .ends_with_daemon = options_.embedded,
                                        .settings = site_->config().jobs,
                                        .setup_info = site_->setup_info(),
                                        .job_message = std::move(job_message)};
  log_info("{}: running the job '{}' of {}", name(), ticket.display_name, ticket.repository);
  worker_ = WorkerHandle::start(site_->loop(), options_.folder, {std::move(ticket), WallClock::now()}, assignment,
                                site_->environment());
  job_cancelled_ = false;
  hasty_polls_ = 0;
  tasks_.spawn(see_job_out());
  if (options_.on_job_change) options_.on_job_change();
}

Task<> Runner::see_job_out() {
  co_await worker_->wait_for_end();
  relay_worker_log(name(), options_.folder.worker_log());
  const protocol::JobTicket ticket = worker_->job().ticket;
  if (is_file(options_.folder.job_record_file())) {
    const std::optional<int> code = worker_->exit_code();
    const std::string how = !code         ? "ended while the daemon was away, perhaps in a reboot"
                            : *code > 128 ? fmt::format("was killed by signal {}", *code - 128)
                                          : fmt::format("exited with code {}", *code);
    co_await fail_job(ticket, fmt::format("The runner's worker process {} before the job was complete.", how));
    remove_tree(options_.folder.job_record_file());
  } else {
    log_info("{}: the job '{}' ended: {}", name(), ticket.display_name, worker_->conclusion());
  }
  worker_.reset();
  has_run_a_job_ = true;
  worker_changed_.notify_all();
  if (options_.on_job_change) options_.on_job_change();
}

Task<> Runner::fail_job(protocol::JobTicket ticket, std::string reason) {
  log_error("{}: the job '{}' failed: {}", name(), ticket.display_name, reason);
  const protocol::RunService service(connection_, std::move(ticket));
  protocol::JobReport report{.conclusion = protocol::Conclusion::failed};
  report.annotations.push_back({.message = std::move(reason), .infrastructure = true});
  const protocol::RetryPolicy until_lock_expires{.patience = 10min};
  try {
    co_await service.complete(std::move(report), until_lock_expires);
  } catch (const Error& error) {
    log_warning("{}: {}", name(), error.what());
  }
}

Task<> Runner::close_session() {
  try {
    const bool answered = co_await with_timeout(session_->close(), close_limit);
    if (!answered) co_return;
    session_open_ = false;
    options_.folder.forget_session();
  } catch (const Error& error) {
    log_debug("{}: {}", name(), error.what());
  }
}

Task<> Runner::wind_down() {
  if (worker_ && options_.cancel_job_on_stop) {
    worker_->send({.kind = WorkerOrder::Kind::cancel, .grace = grace_on_stop});
    co_await with_timeout(see_job_out(), grace_on_stop + 10s);
  }
  // The session of a job that runs on stays open: closing it might make the server give the job up.
  if (worker_) {
    log_info("{}: the job '{}' runs on", name(), worker_->job().ticket.display_name);
  } else if (session_open_) {
    co_await close_session();
  }
}

}  // namespace harrier::daemon
