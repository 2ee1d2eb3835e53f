#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "daemon/control/status.hpp"
#include "daemon/jobs/job_launcher.hpp"
#include "daemon/resources/intake.hpp"
#include "daemon/runners/connections.hpp"
#include "daemon/runners/runner_failure.hpp"
#include "daemon/runners/runner_phase.hpp"
#include "daemon/runners/runner_session.hpp"

namespace harrier::daemon {

struct RunnerOptions {
  JobOptions jobs;
  /// Whether stopping the runner cancels its job. Otherwise the job runs on, for the next daemon to adopt.
  bool cancel_job_on_stop = false;
  /// The states in which run() returns, once no job runs, instead of trying again.
  std::vector<RunnerState> give_up_in;
};

/// One registration: its session, and the one job that it runs at a time.
class Runner {
 public:
  /// The pointers must outlive it.
  Runner(const Loop& loop, Connections* connections, Intake* intake, std::unique_ptr<JobLauncher> launcher,
         StoredRunner stored, RunnerOptions options);

  /// Serves until it is cancelled, it gives up, or an ephemeral runner has done its job.
  Task<> run();
  /// Takes no more jobs, and ends run() after the one that it has, or that is on its way.
  void retire();

  RunnerStatus status() const;
  RunnerPhase phase() const { return phase_; }
  bool is(const StoredRunner& stored) const {
    return stored.registration.client_id == stored_.registration.client_id && stored.old_setup == stored_.old_setup;
  }
  /// Whether it has been in one phase for longer than any of its waits may take.
  bool is_stuck() const { return elapsed_since(phase_began_) > std::chrono::minutes(30); }
  bool has_listened() const { return sessions_opened_ != 0; }
  bool has_run_a_job() const { return jobs_ended_ != 0; }

 private:
  Task<> serve();
  Task<> wind_down();
  RunnerSituation situation() const;
  bool is_finished() const { return next_phase(situation()) == RunnerPhase::finished; }
  Task<std::optional<RunnerFailure>> go_through(RunnerPhase phase);
  std::optional<RunnerFailure> judge(const protocol::ServiceError& error);

  // The phases.
  Task<> stand_aside();
  Task<> check_in();
  Task<> open_session();
  Task<> poll();
  Task<> leave();
  Task<> take_offer();
  Task<> recover(RunnerFailure failure);

  Task<> watch_poll(bool busy);
  Task<> wait_until_poll_is_stale(bool busy);
  Task<> handle(protocol::Message message);
  Task<> acquire(protocol::JobOffer offer);
  Task<> doubt_registration();
  Task<> pause(Duration wait);

  void adopt_job();
  void begin(std::unique_ptr<Job> job);
  Task<> see_job_out();
  Task<> follow_hold();

  Task<> follow_intake();
  Task<> follow_version();
  void reconsider_place();
  bool has_place() const;
  bool holds_job() const { return job_ && job_->held.is_set(); }
  void note_listening();
  void show(RunnerState state, std::string reason = {});
  const std::string& name() const { return stored_.registration.name; }

  RunnerVersions& versions_;
  Intake& intake_;
  std::unique_ptr<JobLauncher> launcher_;
  StoredRunner stored_;
  RunnerOptions options_;
  protocol::Connection connection_;
  RunnerSession session_;

  RunnerPhase phase_ = RunnerPhase::deciding;
  SteadyClock::time_point phase_began_ = SteadyClock::now();
  Event retired_;
  /// While it is idle and offered to the server. A runner of an on-demand pool needs none.
  Intake::Place place_;
  /// One that has come and is not taken yet, as when a job still ran.
  std::optional<protocol::JobOffer> offer_;
  std::unique_ptr<Job> job_;
  /// The server repeats a cancellation, which must not start the job's grace anew.
  std::string cancelled_job_id_;
  bool doubts_registration_ = false;

  /// What operators are shown.
  RunnerState state_ = RunnerState::connecting;
  std::string reason_;
  int sessions_opened_ = 0;
  int jobs_ended_ = 0;

  Backoffs backoffs_;
  /// Zero unless the last phase failed.
  Duration last_failure_took_{};
  int hasty_polls_ = 0;
  /// Soon at first, since it is not known how long the runner was offline before this daemon.
  SteadyClock::time_point next_check_in_ = SteadyClock::now() + std::chrono::minutes(5);

  /// Its job has started or ended, it has gained or lost its place, or it reports another version.
  Notifier changed_;
  /// For the newest release, if it follows that.
  Event has_looked_up_;
  TaskGroup tasks_;
};

using MakeRunner = std::function<std::unique_ptr<Runner>(StoredRunner, RunnerOptions)>;

}  // namespace harrier::daemon
