#include "daemon/runners/runner.hpp"

#include <algorithm>

#include <sys/stat.h>

#include "base/log.hpp"
#include "base/text/json.hpp"
#include "daemon/jobs/lost_job.hpp"
#include "executors/host.hpp"
#include "executors/node_programs.hpp"
#include "protocol/job/job_ticket.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;
using link::WorkerOrder;
using protocol::ServiceError;

// A stop must take seconds, whatever the server does.
constexpr Duration take_grace = 3s;
constexpr Duration last_offer_grace = 1s;
// Long enough for the signal ladder, which takes 10 s.
constexpr Duration grace_on_stop = 10s;
constexpr Duration first_look_up_limit = 5s;
constexpr int hasty_polls_allowed = 10;
// GitHub deletes a runner that has been offline for 14 days, and an ephemeral one after a day.
constexpr Duration check_in_interval = 4h;
constexpr Duration check_in_retry = 10min;

}  // namespace

Runner::Runner(Site* site, StoredRunner stored, RunnerOptions options)
    : site_(site),
      stored_(std::move(stored)),
      options_(std::move(options)),
      connection_(site->connection(stored_)),
      session_(connection_, stored_.registration, options_.folder),
      tasks_(site->loop()) {}

RunnerStatus Runner::status() const {
  RunnerStatus status = status_of(stored_);
  status.state = job_ ? RunnerState::busy : state_;
  status.reason = reason_;
  status.runner_version = connection_.runner_version();
  if (job_) status.job = job_->record();
  if (job_ && (state_ == RunnerState::waiting || state_ == RunnerState::drained || state_ == RunnerState::withdrawn))
    status.reason.clear();
  return status;
}

Task<> Runner::run() {
  options_.folder.create();
  restore();
  Task<> serving = finally(tasks_.run(serve()), wind_down());
  co_await std::move(serving);
}

Task<> Runner::serve() {
  co_await prepare_work_folder();
  tasks_.spawn(follow_intake());
  tasks_.spawn(follow_version());
  if (site_->versions.follows_latest(stored_)) co_await has_looked_up_.wait_for(first_look_up_limit);
  co_await listen();
}

Task<> Runner::prepare_work_folder() {
  user_ = site_->users.common();
  if (options_.is_lasting) user_ = co_await site_->users.for_runner(local_name());
  struct stat folder{};
  if (job_ || !user_ || ::stat(options_.work_folder.c_str(), &folder) != 0 || folder.st_uid == user_->uid) co_return;
  Task<> giving = run_blocking(
      [this](const std::stop_token&) { executors::give_tree(options_.work_folder.c_str(), user_->uid, user_->gid); });
  co_await std::move(giving);
}

void Runner::retire() {
  is_retiring_ = true;
  reconsider();
  changed_.notify_all();
}

Task<> Runner::follow_intake() {
  for (;;) {
    co_await site_->intake_changed.wait();
    reconsider();
  }
}

Task<> Runner::follow_version() {
  for (std::string version = connection_.runner_version();;) {
    co_await site_->versions.follow(stored_);
    has_looked_up_.set();
    if (std::exchange(version, connection_.runner_version()) != connection_.runner_version()) changed_.notify_all();
    co_await site_->versions.changed.wait();
  }
}

void Runner::reconsider() {
  const bool was_offered = offered_among_ != nullptr;
  if (was_offered) --*std::exchange(offered_among_, nullptr);
  if (!job_ && !is_retiring_ && !is_in_trouble_) {
    const config::Pool pool = site_->pool_of(stored_);
    const Capacity& capacity = site_->capacity_for(pool);
    const bool is_reserved = !options_.slot.empty();
    if (int& offered = is_reserved ? offered_alone_ : site_->offered_runners(stored_);
        is_reserved || offered < capacity.jobs) {
      ++*(offered_among_ = &offered);
    } else {
      set_state(state_without(capacity), capacity.reason);
    }
  }
  if (was_offered == (offered_among_ != nullptr)) return;
  changed_.notify_all();
  // Another of its pool may take its place.
  if (was_offered && !job_) site_->intake_changed.notify_all();
}

Task<> Runner::stand_aside() {
  if (session_.is_open()) {
    co_await session_.close();
    next_check_in_ = SteadyClock::now() + check_in_interval;
  } else if (SteadyClock::now() >= next_check_in_) {
    next_check_in_ = SteadyClock::now() + check_in_retry;
    co_await session_.check_in();
    next_check_in_ = SteadyClock::now() + check_in_interval;
  }
  if (offered_among_ == nullptr && !is_finished()) co_await changed_.wait_for(1min);
}

void Runner::restore() {
  session_.restore();
  if (session_.is_open()) state_ = RunnerState::idle;
  // Without the file the runner still works: the server lets a job's lock expire.
  try {
    if (std::optional<JobRecord> job = options_.folder.load_job()) {
      log_info("{}: adopting the job '{}'", name(), job->ticket.display_name);
      job_ = std::make_unique<RunningJob>(site_, place(), std::move(*job));
      tasks_.spawn(see_job_out());
    }
  } catch (const Error& error) {
    log_warning("{}: {}; the job that it records cannot be reported", name(), set_aside_if_damaged(error));
  }
}

bool Runner::is_finished() const {
  const std::vector<RunnerState>& fatal = options_.give_up_in;
  return !job_ && ((is_retiring_ && !waiting_offer_) || std::count(fatal.begin(), fatal.end(), state_) != 0 ||
                   (stored_.registration.ephemeral && (has_run_a_job_ || state_ == RunnerState::removed)));
}

Task<> Runner::listen() {
  while (!is_finished()) {
    std::optional<RunnerFailure> trouble;
    const SteadyClock::time_point start = last_turn_ = SteadyClock::now();
    is_leaving_ = false;
    try {
      co_await listen_once();
    } catch (const ServiceError& error) {
      if (is_leaving_) {
        if (error.kind == ServiceError::Kind::session_expired) session_.forget();
        continue;
      }
      if (session_.calls()->fall_back()) continue;
      const bool is_version = error.kind == ServiceError::Kind::version_refused;
      // The refusal may be of a version that has changed since.
      if (is_version && session_.is_outdated() && !job_) continue;
      if (is_version) site_->versions.note_refusal(stored_);
      trouble = judge_failure(error, connection_.runner_version(), backoffs_);
    } catch (const std::exception& error) {
      if (is_cancellation(std::current_exception())) throw;
      trouble = RunnerFailure{RunnerState::faulty, error.what(), backoffs_.failures.next_wait()};
    }
    last_poll_timed_out_ = trouble && elapsed_since(start) >= 30s;
    if (trouble) co_await recover(std::move(*trouble));
  }
}

Task<> Runner::listen_once() {
  is_in_trouble_ = false;
  reconsider();
  if (!job_ && !waiting_offer_ && offered_among_ == nullptr) {
    co_await stand_aside();
    co_return;
  }
  if (!job_ && !waiting_offer_ && session_.is_outdated()) co_await session_.close();
  if (!session_.is_open()) {
    co_await session_.open();
    has_listened_ = true;
    note_listening();
  }
  const bool busy = job_ != nullptr;
  if (!busy && waiting_offer_) {
    Task<> taking = with_grace(take(*std::exchange(waiting_offer_, std::nullopt)), take_grace);
    co_await std::move(taking);
    // An offer that cannot be taken may come again at once.
    if (!job_ && hasty_polls_ > hasty_polls_allowed) co_await pause(1s);
    co_return;
  }
  const SteadyClock::time_point start = SteadyClock::now();
  std::optional<std::optional<protocol::Message>> reply;
  // The server learns that the runner is free only from a new poll.
  const std::shared_ptr<protocol::Session> calls = session_.calls();
  Task<bool> polling = race(store_result(calls->poll(busy), &reply), watch_poll(busy));
  co_await std::move(polling);
  if (!reply) co_return;
  backoffs_ = {};
  note_listening();
  if (reply->has_value()) co_await handle(std::move(**reply));
  // A server that repeats itself at once, for ever, must not be asked at full speed.
  hasty_polls_ = elapsed_since(start) < 500ms ? hasty_polls_ + 1 : 0;
  if (hasty_polls_ > hasty_polls_allowed) co_await pause(1s);
}

Task<> Runner::watch_poll(bool busy) {
  const bool changed = co_await with_timeout(wait_for_change(busy), 2s);
  // Failures mostly come at once, so a poll that the server is holding means that the trouble is over.
  if (!changed && !last_poll_timed_out_) note_listening();
  co_await wait_for_change(busy);
  if (busy) co_return;
  // It has lost its capacity, or needs a new session. The poll stays open while the session closes, since a job may be
  // on its way.
  is_leaving_ = true;
  co_await session_.close();
  co_await sleep_for(last_offer_grace);
}

Task<> Runner::wait_for_change(bool busy) {
  while (busy ? job_ != nullptr : offered_among_ != nullptr && !session_.is_outdated()) co_await changed_.wait();
}

void Runner::note_listening() {
  if (job_ || offered_among_ != nullptr) set_state(RunnerState::idle);
}

Task<> Runner::pause(Duration wait) {
  // A job's end cuts the wait short, since an ephemeral runner is then done.
  if (is_finished() || (waiting_offer_ && !job_ && state_ == RunnerState::idle)) co_return;
  co_await changed_.wait_for(wait);
}

Task<> Runner::recover(RunnerFailure trouble) {
  // The server forgets an ephemeral runner with its job's end, a moment before the worker exits.
  const bool expected = stored_.registration.ephemeral && job_ && trouble.drop_session;
  if (!expected) set_state(trouble.state, std::move(trouble.reason));
  // A refusal with no name may be a proxy's, and closing the session might make the server give the job up.
  const bool is_needed = job_ && trouble.state == RunnerState::refused;
  if (trouble.drop_session && session_.is_open() && !is_needed) {
    co_await session_.close();
    session_.forget();
  }
  is_in_trouble_ = true;
  reconsider();
  co_await pause(trouble.wait);
}

void Runner::set_state(RunnerState state, std::string reason) {
  const bool is_routine = (!options_.slot.empty() && (state == RunnerState::idle || state == RunnerState::removed)) ||
                          state == RunnerState::waiting ||
                          (state == RunnerState::idle && state_ == RunnerState::waiting && has_run_a_job_);
  const bool is_fault = state != RunnerState::idle && state != RunnerState::connecting && state != RunnerState::drained;
  if (state != state_) {
    write_log(is_routine ? LogLevel::debug
              : is_fault ? LogLevel::error
                         : LogLevel::info,
              name() + ": " + (state == RunnerState::idle ? "listening for jobs" : reason));
  }
  state_ = state;
  reason_ = std::move(reason);
}

Task<> Runner::handle(protocol::Message message) {
  if (auto* offer = std::get_if<protocol::JobOffer>(&message)) {
    if (job_ && iequals(offer->request_id, job_->record().ticket.job_id)) co_return;
    // The official runner kills its job here. This one asks the server whether that job is really over.
    if (job_ && !waiting_offer_) job_->check_lock();
    waiting_offer_ = std::move(*offer);
  } else if (const auto* cancellation = std::get_if<protocol::JobCancellation>(&message)) {
    if (!job_ || job_cancelled_ || !iequals(cancellation->job_id, job_->record().ticket.job_id)) co_return;
    log_info("{}: cancelling the job '{}'", name(), job_->record().ticket.display_name);
    job_cancelled_ = true;
    job_->send({.kind = WorkerOrder::Kind::cancel, .grace = std::max<Duration>(cancellation->timeout, 60s) - 15s});
  } else if (const auto* shutdown = std::get_if<protocol::ShutdownRequest>(&message)) {
    throw ServiceError(ServiceError::Kind::runner_gone,
                       "the server asked this runner to shut down (" + shutdown->reason + ")");
  } else if (const auto* refresh = std::get_if<protocol::ConfigRefresh>(&message)) {
    co_await session_.refresh_config(*refresh);
  } else if (const auto* other = std::get_if<protocol::OtherMessage>(&message)) {
    log_info("{}: ignoring a message of the type {}", name(), other->type);
  }
}

Task<> Runner::take(protocol::JobOffer offer) {
  const std::shared_ptr<protocol::Session> calls = session_.calls();
  std::string message;
  try {
    message = co_await calls->acquire(std::move(offer));
  } catch (const ServiceError& error) {
    if (stored_.registration.ephemeral && error.kind == ServiceError::Kind::runner_gone) {
      log_info("{}: {}", name(), error.what());
      has_run_a_job_ = true;
      co_return;
    }
    const bool withdrawn = error.kind == ServiceError::Kind::not_found || error.kind == ServiceError::Kind::conflict;
    write_log(withdrawn ? LogLevel::info : LogLevel::warning, name() + ": " + error.what());
    if (!withdrawn) calls->fall_back();
    co_return;
  }
  const protocol::JobTicket ticket = protocol::read_job_ticket(parse_json(message, "the job message"));
  std::string failure;
  try {
    start_worker(ticket, std::move(message));
  } catch (const Error& error) {
    failure = fmt::format("The runner could not start this job: {}.", error.what());
  }
  if (failure.empty()) co_return;
  JobRecord unstarted{.ticket = ticket};
  co_await fail_job(connection_, name(), std::move(unstarted), std::move(failure));
  remove_tree(options_.folder.job_record_file());
}

void Runner::start_worker(protocol::JobTicket ticket, std::string job_message) {
  make_directories(options_.work_folder, 0700);
  if (user_) give_to_user(options_.work_folder, *user_);
  link::Assignment assignment{.runner_name = name(),
                              .runner_version = connection_.runner_version(),
                              .user_agent_suffix = connection_.user_agent_suffix,
                              .github_url = stored_.registration.github_url,
                              .ca_pem = site_->ca_pem(stored_),
                              .work_folder = options_.work_folder,
                              .spool_folder = options_.folder.path(),
                              .action_store = site_->state().action_store(),
                              .tool_layers = site_->state().tool_layers(),
                              .job_record = options_.folder.job_record_file(),
                              .ends_with_daemon = options_.embedded,
                              .settings = site_->config().jobs,
                              .environment = site_->steps_environment(),
                              .setup_info = site_->setup_info(),
                              .job_message = std::move(job_message)};
  if (options_.is_lasting)
    assignment.log_copy = site_->state().job_logs(local_name()) / (format_time(WallClock::now()) + ".log");
  assignment.settings.node.merge(executors::nodes_in(site_->state().installed_nodes()));
  assignment.settings.user = user_ ? user_->name : "";
  assignment.settings.groups_of = user_ ? site_->users.common()->name : "";
  log_info("{}: running the job '{}' of {}", name(), ticket.display_name, ticket.repository);
  job_ = std::make_unique<RunningJob>(site_, place(), std::move(ticket), std::move(assignment));
  job_cancelled_ = false;
  hasty_polls_ = 0;
  reconsider();
  tasks_.spawn(see_job_out());
}

Task<> Runner::see_job_out() {
  const std::shared_ptr<protocol::Session> calls = session_.calls();
  co_await job_->see_out(connection_, calls.get());
  job_.reset();
  has_run_a_job_ = true;
  reconsider();
  changed_.notify_all();
}

Task<> Runner::wind_down() {
  is_retiring_ = true;
  reconsider();
  if (job_ && options_.cancel_job_on_stop) {
    job_->send({.kind = WorkerOrder::Kind::cancel, .grace = grace_on_stop});
    co_await with_timeout(see_job_out(), grace_on_stop + 10s);
  }
  // The session of a job that runs on stays open: closing it might make the server give the job up.
  if (job_) {
    log_info("{}: the job '{}' runs on", name(), job_->record().ticket.display_name);
  } else if (session_.is_open() && !options_.embedded) {
    co_await session_.close();
  }
}

}  // namespace harrier::daemon
