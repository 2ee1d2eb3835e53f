#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>

#include "hub/options.hpp"
#include "hub/runs/run.hpp"
#include "hub/runs/runners.hpp"
#include "planner/planner.hpp"

namespace harrier::hub {

/// Carries out what the planner decides: queues jobs, offers each to a runner, and ends those that overstay.
class Scheduler {
 public:
  /// Marks a runner as waiting for a job, for one scope.
  class Idle {
   public:
    Idle(Scheduler& scheduler, std::int64_t runner_id);
    Idle(const Idle&) = delete;
    ~Idle();

   private:
    Scheduler& scheduler_;
    std::list<std::int64_t>::iterator entry_;
  };

  /// The tasks that watch jobs' deadlines go into `tasks`.
  Scheduler(const HubOptions& options, Runners& runners, TaskGroup& tasks)
      : options_(options), runners_(runners), tasks_(tasks) {}

  /// Throws UsageError if the request does not fit its workflow.
  void start_run(const std::shared_ptr<Run>& run, planner::RunRequest request);
  void cancel_run(const Run& run, bool force);

  const std::map<planner::RunKey, std::shared_ptr<Run>>& runs() const { return runs_; }
  /// These find only what is in progress; else they give null.
  std::shared_ptr<Run> find_run(std::int64_t id) const;
  std::shared_ptr<Run> find_run_by_token(std::string_view github_token) const;
  std::shared_ptr<Job> find_job(std::string_view id) const;
  /// The jobs that run on the runner: one, but for a runner that has come back without the job that it had.
  std::vector<std::shared_ptr<Job>> jobs_on(std::int64_t runner_id) const;

  /// Notified when there may be a message for the runner.
  Notifier& news_for(std::int64_t runner_id) { return news_[runner_id]; }
  /// Whether the runner has a session, and no job that it acquired under that session.
  bool is_free(std::int64_t runner_id) const;
  /// The job on offer to the runner, which gets the first queued one that it matches if it has none. May be null.
  std::shared_ptr<Job> offer_to(const Runner& runner);
  /// As offer_to(), but makes no new offer.
  std::shared_ptr<Job> offered_to(std::int64_t runner_id) const;
  /// Puts the job on offer to the runner, if any, back in the queue.
  void withdraw_offer(std::int64_t runner_id);

  void start_job(const std::shared_ptr<Job>& job, const Runner& runner, Transcript::Feed feed);
  /// `message` says why, where the hub has ended the job.
  void finish_job(const std::shared_ptr<Job>& job, planner::Conclusion conclusion, const StringMap& outputs,
                  const std::string& message);
  void renew_lock(Job& job) const;
  /// Passes on what the job's transcript has ready.
  static void publish_lines(Job& job);

  /// Call after a runner was removed or replaced.
  void runner_changed(std::int64_t runner_id);
  bool may_take(const Runner& runner, const Job& job) const;

  /// The queued jobs that the scale set could acquire, oldest first.
  std::vector<std::shared_ptr<Job>> jobs_open_to(const ScaleSet& set) const;
  /// Those that it has acquired, and that have not ended.
  std::vector<std::shared_ptr<Job>> jobs_of_set(std::int64_t set) const;
  /// False if the job is no longer to be had.
  bool assign(const std::shared_ptr<Job>& job, std::int64_t set);
  void scale_set_removed(std::int64_t set);

  /// A job was queued, acquired, started or ended.
  Notifier jobs_changed;

 private:
  void carry_out_plans();
  void carry_out(const planner::StartJob& action);
  void carry_out(const planner::CancelJob& action);
  void carry_out(const planner::JobNotRun& action);
  void carry_out(const planner::Waiting& action);
  void carry_out(const planner::RunFinished& action);

  void enqueue(const std::shared_ptr<Job>& job);
  void offer(const std::shared_ptr<Job>& job, std::int64_t runner_id);
  void take_off_queue(const Job& job);
  void take_off_runner(const std::shared_ptr<Job>& job);
  void queue_again(const std::shared_ptr<Job>& job);
  void unassign(const std::shared_ptr<Job>& job);
  void fail_unmatched_jobs();
  bool fail_if_unmatched(const std::shared_ptr<Job>& job);
  void cancel_job(const std::shared_ptr<Job>& job, const std::string& reason);
  void end_job(const std::shared_ptr<Job>& job, planner::Conclusion conclusion, const StringMap& outputs,
               const std::string& message);

  Task<> watch(std::shared_ptr<Job> job);
  /// Acts on the job's deadlines that have passed, and gives its next one.
  SteadyClock::time_point enforce_deadlines(const std::shared_ptr<Job>& job);

  const HubOptions& options_;
  Runners& runners_;
  TaskGroup& tasks_;
  planner::Planner planner_;

  std::map<planner::RunKey, std::shared_ptr<Run>> runs_;
  std::map<std::string, std::shared_ptr<Job>, std::less<>> jobs_;
  std::map<planner::JobKey, std::shared_ptr<Job>> jobs_by_key_;
  /// Keys grow, so this is oldest first.
  std::map<planner::JobKey, std::shared_ptr<Job>> queue_;
  /// By runner.
  std::map<std::int64_t, std::shared_ptr<Job>> offers_;
  std::multimap<std::int64_t, std::shared_ptr<Job>> running_;
  std::map<std::int64_t, Notifier> news_;
  std::list<std::int64_t> idle_;
};

}  // namespace harrier::hub
