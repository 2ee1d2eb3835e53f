#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "daemon/control/status.hpp"
#include "daemon/jobs/running_job.hpp"
#include "daemon/runners/runner_failure.hpp"
#include "daemon/runners/runner_session.hpp"
#include "daemon/site.hpp"

namespace harrier::daemon {

struct RunnerOptions {
  RunnerFolder folder;
  fs::path work_folder;
  /// Whether stopping the runner cancels its job. Otherwise the job runs on, for the next daemon to adopt.
  bool cancel_job_on_stop = false;
  /// Whether the server lives in this process, and so ends with it.
  bool embedded = false;
  /// Whether it lasts long enough to be worth a job user of its own, and copies of its jobs' logs.
  bool is_lasting = false;
  /// For a runner of an on-demand pool, whose devices are reserved: the name that its user and logs go by.
  std::string slot;
  /// The states in which run() returns, once no job runs, instead of trying again.
  std::vector<RunnerState> give_up_in;
};

/// One registration: its session, and the one job that it runs at a time.
class Runner {
 public:
  /// `site` must outlive it.
  Runner(Site* site, StoredRunner stored, RunnerOptions options);

  /// Serves until it is cancelled, it gives up, or an ephemeral runner has done its job.
  Task<> run();
  /// Takes no more jobs, and ends run() after the one that it has, or that is on its way.
  void retire();

  RunnerStatus status() const;
  bool is(const StoredRunner& stored) const { return stored.registration.client_id == stored_.registration.client_id; }
  /// Whether its loop has not turned for longer than any of its waits may take.
  bool is_stuck() const { return elapsed_since(last_turn_) > std::chrono::minutes(30); }
  bool has_listened() const { return has_listened_; }
  bool has_run_a_job() const { return has_run_a_job_; }

 private:
  void restore();
  Task<> listen();
  Task<> listen_once();
  Task<> recover(RunnerFailure trouble);
  Task<> pause(Duration wait);
  Task<> watch_poll(bool busy);
  Task<> wait_for_change(bool busy);
  Task<> stand_aside();
  Task<> follow_intake();
  Task<> follow_version();
  void reconsider();
  void note_listening();
  Task<> serve();
  Task<> prepare_work_folder();
  Task<> handle(protocol::Message message);
  Task<> take(protocol::JobOffer offer);
  void start_worker(protocol::JobTicket ticket, std::string job_message);
  Task<> see_job_out();
  JobPlace place() const { return {local_name(), site_->pool_of(stored_), options_.folder, options_.work_folder}; }
  Task<> wind_down();
  void set_state(RunnerState state, std::string reason = {});
  bool is_finished() const;
  const std::string& local_name() const { return options_.slot.empty() ? name() : options_.slot; }
  const std::string& name() const { return stored_.registration.name; }

  Site* site_;
  StoredRunner stored_;
  RunnerOptions options_;
  protocol::Connection connection_;
  RunnerSession session_;
  bool has_listened_ = false;
  Backoffs backoffs_;
  int hasty_polls_ = 0;
  bool last_poll_timed_out_ = false;
  RunnerState state_ = RunnerState::connecting;
  std::string reason_;

  SteadyClock::time_point last_turn_ = SteadyClock::now();
  /// Soon at first, since it is not known how long the runner was offline before this daemon.
  SteadyClock::time_point next_check_in_ = SteadyClock::now() + std::chrono::minutes(5);

  /// While it is one of the idle runners that its pool has capacity for: the count of those.
  int* offered_among_ = nullptr;
  /// What it counts itself among if it needs no capacity.
  int offered_alone_ = 0;
  bool is_in_trouble_ = false;
  bool is_retiring_ = false;
  /// It has closed its session under an open poll.
  bool is_leaving_ = false;

  std::optional<User> user_;
  std::unique_ptr<RunningJob> job_;
  bool job_cancelled_ = false;
  bool has_run_a_job_ = false;
  /// An offer that came while a job ran.
  std::optional<protocol::JobOffer> waiting_offer_;
  /// Its job has started or ended, it has gained or lost its capacity, or it reports another version.
  Notifier changed_;
  /// For the newest release, if it follows that.
  Event has_looked_up_;
  TaskGroup tasks_;
};

}  // namespace harrier::daemon
