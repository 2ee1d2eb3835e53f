#include "daemon/runners/runner.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text/json.hpp"
#include "daemon/runners/distant_calls.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;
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

Runner::Runner(const Loop& loop, Connections* connections, Intake* intake, std::unique_ptr<JobLauncher> launcher,
               StoredRunner stored, RunnerOptions options)
    : versions_(connections->versions()),
      intake_(*intake),
      launcher_(std::move(launcher)),
      stored_(std::move(stored)),
      options_(std::move(options)),
      connection_(connections->for_runner(stored_)),
      session_(connection_, stored_.registration, options_.jobs.folder),
      tasks_(loop) {}

RunnerStatus Runner::status() const {
  RunnerStatus status = status_of(stored_);
  status.state = job_ ? RunnerState::busy : state_;
  status.reason = reason_;
  status.runner_version = connection_.runner_version();
  if (job_) status.job = job_->record();
  if (job_ && (state_ == RunnerState::waiting || state_ == RunnerState::drained || state_ == RunnerState::withdrawn))
    status.reason.clear();
  if (!holds_job()) return status;
  status.state = RunnerState::holding;
  status.held_until = job_->held_until;
  status.reason = fmt::format("it failed, and is held until {} for `harrier shell`; `harrier cancel` releases it",
                              format_time(job_->held_until, 0));
  return status;
}

Task<> Runner::run() {
  options_.jobs.folder.create();
  session_.restore();
  if (session_.is_open()) state_ = RunnerState::idle;
  adopt_job();
  Task<> serving = finally(tasks_.run(serve()), wind_down());
  co_await std::move(serving);
}

void Runner::retire() {
  retired_.set();
  reconsider_place();
  changed_.notify_all();
}

Task<> Runner::serve() {
  co_await launcher_->prepare();
  tasks_.spawn(follow_intake());
  tasks_.spawn(follow_version());
  if (versions_.follows_latest(stored_)) co_await has_looked_up_.wait_for(first_look_up_limit);
  while (!is_finished()) {
    phase_ = RunnerPhase::deciding;
    reconsider_place();
    phase_began_ = SteadyClock::now();
    std::optional<RunnerFailure> failure = co_await go_through(next_phase(situation()));
    last_failure_took_ = failure ? elapsed_since(phase_began_) : Duration();
    if (failure) co_await recover(std::move(*failure));
  }
}

Task<> Runner::wind_down() {
  retired_.set();
  reconsider_place();
  phase_ = RunnerPhase::finished;
  if (job_ && options_.cancel_job_on_stop) {
    job_->cancel(grace_on_stop);
    co_await with_timeout(see_job_out(), grace_on_stop + 10s);
  }
  // The session of a job that runs on stays open: closing it might make the server give the job up.
  if (job_) {
    log_info("{}: the job '{}' runs on", name(), job_->record().ticket.display_name);
  } else if (session_.is_open() && !options_.jobs.embedded) {
    co_await session_.close();
  }
}

RunnerSituation Runner::situation() const {
  using Session = RunnerSituation::Session;
  const bool is_used_up = stored_.registration.ephemeral && (has_run_a_job() || state_ == RunnerState::removed);
  return {.is_retiring = retired_.is_set(),
          .is_spent = is_used_up || std::ranges::count(options_.give_up_in, state_) != 0,
          .has_job = job_ != nullptr,
          .has_offer = offer_.has_value(),
          .has_place = has_place(),
          .check_in_is_due = SteadyClock::now() >= next_check_in_,
          .session = !session_.is_open()      ? Session::closed
                     : session_.is_outdated() ? Session::outdated
                                              : Session::open,
          .holds_job = holds_job()};
}

Task<std::optional<RunnerFailure>> Runner::go_through(RunnerPhase phase) {
  std::optional<RunnerFailure> failure;
  phase_ = phase;
  try {
    switch (phase) {
      case RunnerPhase::standing_aside: co_await stand_aside(); break;
      case RunnerPhase::checking_in: co_await check_in(); break;
      case RunnerPhase::renewing: co_await session_.close(); break;
      case RunnerPhase::opening: co_await open_session(); break;
      case RunnerPhase::polling: co_await poll(); break;
      case RunnerPhase::taking: co_await take_offer(); break;
      case RunnerPhase::deciding:
      case RunnerPhase::leaving:
      case RunnerPhase::recovering:
      case RunnerPhase::finished: break;
    }
  } catch (const ServiceError& error) {
    failure = judge(error);
  } catch (const std::exception& error) {
    if (is_cancellation(std::current_exception())) throw;
    failure = RunnerFailure{RunnerState::faulty, error.what(), backoffs_.failures.next_wait()};
  }
  co_return failure;
}

/// Nothing if the runner can go on at once.
std::optional<RunnerFailure> Runner::judge(const ServiceError& error) {
  if (phase_ == RunnerPhase::leaving) {
    if (error.kind == ServiceError::Kind::session_expired) session_.forget();
    return std::nullopt;
  }
  if (session_.calls()->fall_back()) return std::nullopt;
  if (error.kind == ServiceError::Kind::version_refused) {
    // The refusal may be of a version that has changed since.
    if (session_.is_outdated() && !job_) return std::nullopt;
    versions_.note_refusal(stored_);
  }
  return judge_failure(error, connection_.runner_version(), backoffs_);
}

Task<> Runner::stand_aside() {
  // The server gives a job that is not acquired to another runner.
  if (holds_job()) offer_.reset();
  if (session_.is_open()) {
    co_await session_.close();
    next_check_in_ = SteadyClock::now() + check_in_interval;
  }
  if (!has_place() && !is_finished()) co_await changed_.wait_for(1min);
}

Task<> Runner::check_in() {
  next_check_in_ = SteadyClock::now() + check_in_retry;
  co_await session_.check_in();
  next_check_in_ = SteadyClock::now() + check_in_interval;
}

Task<> Runner::open_session() {
  co_await session_.open();
  ++sessions_opened_;
  note_listening();
}

Task<> Runner::poll() {
  const bool busy = job_ != nullptr;
  const std::shared_ptr<protocol::Session> calls = session_.calls();
  std::optional<std::optional<protocol::Message>> reply;
  Task<bool> polling = race(store_result(calls->poll(busy), &reply), watch_poll(busy));
  co_await std::move(polling);
  if (!reply) co_return;
  backoffs_ = {};
  note_listening();
  if (reply->has_value()) co_await handle(std::move(**reply));
  // A server that repeats itself at once, for ever, must not be asked at full speed.
  hasty_polls_ = elapsed_since(phase_began_) < 500ms ? hasty_polls_ + 1 : 0;
  if (hasty_polls_ > hasty_polls_allowed) co_await pause(1s);
}

/// Its end breaks the poll off.
Task<> Runner::watch_poll(bool busy) {
  const bool is_stale = co_await with_timeout(wait_until_poll_is_stale(busy), 2s);
  // Failures mostly come at once, so a poll that the server is holding means that they are over.
  if (!is_stale && last_failure_took_ < 30s) note_listening();
  co_await wait_until_poll_is_stale(busy);
  if (!busy) co_await leave();
}

/// The server learns that a runner is free only from a new poll.
Task<> Runner::wait_until_poll_is_stale(bool busy) {
  while (busy ? job_ && !holds_job() : has_place() && !session_.is_outdated()) co_await changed_.wait();
}

Task<> Runner::leave() {
  phase_ = RunnerPhase::leaving;
  co_await session_.close();
  co_await sleep_for(last_offer_grace);
}

Task<> Runner::handle(protocol::Message message) {
  if (auto* offer = std::get_if<protocol::JobOffer>(&message)) {
    if (job_ && iequals(offer->request_id, job_->record().ticket.job_id)) co_return;
    // The official runner kills its job here. This one asks the server whether that job is really over.
    if (job_ && !offer_) job_->check_lock();
    offer_ = std::move(*offer);
  } else if (const auto* cancellation = std::get_if<protocol::JobCancellation>(&message)) {
    if (!job_ || !iequals(cancellation->job_id, job_->record().ticket.job_id)) co_return;
    if (iequals(std::exchange(cancelled_job_id_, cancellation->job_id), cancellation->job_id)) co_return;
    log_info("{}: cancelling the job '{}'", name(), job_->record().ticket.display_name);
    job_->cancel(std::max<Duration>(cancellation->timeout, 60s) - 15s);
  } else if (const auto* shutdown = std::get_if<protocol::ShutdownRequest>(&message)) {
    throw ServiceError(ServiceError::Kind::runner_gone,
                       "the server asked this runner to shut down (" + shutdown->reason + ")");
  } else if (const auto* refresh = std::get_if<protocol::ConfigRefresh>(&message)) {
    co_await session_.refresh_config(*refresh);
  } else if (const auto* other = std::get_if<protocol::OtherMessage>(&message)) {
    log_info("{}: ignoring a message of the type {}", name(), other->type);
  }
}

Task<> Runner::take_offer() {
  Task<> taking = with_grace(acquire(std::exchange(offer_, std::nullopt).value()), take_grace);
  co_await std::move(taking);
  if (job_ && !job_->record().ticket.is_legacy && connection_.http->is_distant(job_->record().ticket.run_service_url)) {
    const bool is_renewed = co_await renew_at_once(connection_, job_->record().ticket);
    if (is_renewed && job_) job_->renewed.set();
  }
  // An offer that cannot be taken may come again at once.
  if (!job_ && hasty_polls_ > hasty_polls_allowed) co_await pause(1s);
}

Task<> Runner::acquire(protocol::JobOffer offer) {
  const std::shared_ptr<protocol::Session> calls = session_.calls();
  // An ephemeral runner must hear whether its one job is gone.
  if (!stored_.registration.ephemeral && !distant_server_of(connection_, stored_.registration).empty() &&
      std::exchange(offer.should_acknowledge, false))
    tasks_.spawn_isolated("an acknowledgement", acknowledge_aside(calls, offer.request_id));
  std::string message;
  try {
    message = co_await calls->acquire(std::move(offer));
  } catch (const ServiceError& error) {
    if (stored_.registration.ephemeral && error.kind == ServiceError::Kind::runner_gone) {
      log_info("{}: {}", name(), error.what());
      ++jobs_ended_;
      co_return;
    }
    const bool withdrawn = error.kind == ServiceError::Kind::not_found || error.kind == ServiceError::Kind::conflict;
    write_log(withdrawn ? LogLevel::info : LogLevel::warning, name() + ": " + error.what());
    if (!withdrawn) calls->fall_back();
    if (withdrawn && stored_.registration.ephemeral && !std::exchange(doubts_registration_, true))
      tasks_.spawn(doubt_registration());
    co_return;
  }
  const protocol::JobTicket ticket = protocol::read_job_ticket(parse_json(message, "the job message"));
  log_info("{}: running the job '{}' of {}", name(), ticket.display_name, ticket.repository);
  std::string failure;
  try {
    begin(launcher_->start(connection_, ticket, std::move(message)));
  } catch (const Error& error) {
    failure = fmt::format("The runner could not start this job: {}.", error.what());
  }
  if (failure.empty()) co_return;
  co_await launcher_->fail(connection_, ticket, failure);
  if (stored_.registration.ephemeral) ++jobs_ended_;
}

/// The server deletes a one-job runner with the job that it has withdrawn, and says so only to one that logs in anew.
Task<> Runner::doubt_registration() {
  for (Duration wait = 2s; !job_ && !has_run_a_job(); wait = std::min<Duration>(2 * wait, 5min)) {
    session_.start_over();
    changed_.notify_all();
    co_await sleep_for(wait);
  }
}

Task<> Runner::recover(RunnerFailure failure) {
  // The server forgets an ephemeral runner with its job's end, a moment before the worker exits.
  const bool expected = stored_.registration.ephemeral && job_ && failure.drop_session;
  if (!expected) show(failure.state, std::move(failure.reason));
  // A refusal with no name may be a proxy's, and closing the session might make the server give the job up.
  const bool is_needed = job_ && failure.state == RunnerState::refused;
  if (failure.drop_session && session_.is_open() && !is_needed) {
    co_await session_.close();
    session_.forget();
  }
  phase_ = RunnerPhase::recovering;
  reconsider_place();
  co_await pause(failure.wait);
}

Task<> Runner::pause(Duration wait) {
  // A job's end cuts the wait short, since an ephemeral runner is then done.
  if (is_finished() || (offer_ && !job_ && state_ == RunnerState::idle)) co_return;
  co_await changed_.wait_for(wait);
}

void Runner::adopt_job() {
  // Without its record the runner still works: the server lets a job's lock expire.
  try {
    std::unique_ptr<Job> job = launcher_->adopt();
    if (!job) return;
    log_info("{}: adopting the job '{}'", name(), job->record().ticket.display_name);
    begin(std::move(job));
  } catch (const Error& error) {
    log_warning("{}: {}; the job that it records cannot be reported", name(), set_aside_if_damaged(error));
  }
}

void Runner::begin(std::unique_ptr<Job> job) {
  job_ = std::move(job);
  cancelled_job_id_.clear();
  hasty_polls_ = 0;
  reconsider_place();
  tasks_.spawn(see_job_out());
}

Task<> Runner::see_job_out() {
  const std::shared_ptr<protocol::Session> calls = session_.calls();
  const Loop loop = co_await current_loop;
  TaskGroup holding(loop);
  holding.spawn(follow_hold());
  if (std::string url = distant_server_of(connection_, stored_.registration);
      !url.empty() && !stored_.registration.ephemeral)
    holding.spawn(prepare_next_poll(&job_->past_steps, connection_.http, std::move(url), &tasks_));
  Task<> seeing = holding.run(job_->see_out(connection_, calls.get()));
  co_await std::move(seeing);
  job_.reset();
  ++jobs_ended_;
  reconsider_place();
  changed_.notify_all();
}

Task<> Runner::follow_hold() {
  co_await job_->held.wait();
  changed_.notify_all();
}

Task<> Runner::follow_intake() {
  for (;;) {
    // First, since the intake may have changed before this task began.
    reconsider_place();
    co_await intake_.changed.wait();
  }
}

Task<> Runner::follow_version() {
  for (std::string version = connection_.runner_version();;) {
    co_await versions_.follow(stored_);
    has_looked_up_.set();
    if (std::exchange(version, connection_.runner_version()) != connection_.runner_version()) changed_.notify_all();
    co_await versions_.changed.wait();
  }
}

bool Runner::has_place() const {
  return options_.jobs.slot.empty() ? place_ != nullptr : !job_ && !retired_.is_set();
}

void Runner::reconsider_place() {
  if (!options_.jobs.slot.empty()) return;
  const bool had_place = has_place();
  place_.reset();
  if (!job_ && !retired_.is_set() && phase_ != RunnerPhase::recovering) {
    place_ = intake_.take_place(stored_);
    if (!place_) {
      const Capacity capacity = intake_.capacity_for(stored_);
      show(state_without(capacity), capacity.reason);
    }
  }
  if (had_place == has_place()) return;
  changed_.notify_all();
  // Another of its pool may take it.
  if (had_place && !job_) intake_.changed.notify_all();
}

void Runner::note_listening() {
  if (job_ || has_place()) show(RunnerState::idle);
}

void Runner::show(RunnerState state, std::string reason) {
  const bool is_routine =
      (!options_.jobs.slot.empty() && (state == RunnerState::idle || state == RunnerState::removed)) ||
      state == RunnerState::waiting ||
      (state == RunnerState::idle && state_ == RunnerState::waiting && has_run_a_job());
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

}  // namespace harrier::daemon
