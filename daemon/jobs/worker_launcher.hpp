#pragma once

#include "daemon/jobs/job_launcher.hpp"
#include "daemon/jobs/job_totals.hpp"
#include "daemon/jobs/job_users.hpp"
#include "daemon/jobs/running_job.hpp"
#include "daemon/resources/runner_health.hpp"

namespace harrier::daemon {

/// Runs each of a runner's jobs in a worker process.
class WorkerLauncher final : public JobLauncher {
 public:
  /// `managers` are in the order in which they clean up. The pointers must outlive it and its jobs.
  WorkerLauncher(Loop loop, const StateFolder* state, const Settings* settings, JobUsers* users, RunnerHealth* health,
                 SpareWorkers* spares, std::vector<ResourceManager*> managers, TotalsByPool* totals,
                 RunningJobs* running, StoredRunner runner, JobOptions options);

  std::unique_ptr<Job> adopt() override;
  Task<> prepare() override;
  std::unique_ptr<Job> start(const protocol::Connection& connection, protocol::JobTicket ticket,
                             std::string message) override;
  Task<> fail(protocol::Connection connection, protocol::JobTicket ticket, std::string reason) override;

 private:
  link::Assignment assignment_for(const JobPlace& job) const;
  void make_work_folder() const;
  Task<> dedicate_work_folder() const;
  std::unique_ptr<Job> follow(std::unique_ptr<WorkerHandle> worker, JobPlace job) const;
  /// Returns why it failed, or nothing.
  Task<std::string> run_errand(link::Errand errand, std::string repository) const;
  Task<> run_completed_hook(std::string repository) const;
  JobPlace place() const;
  const std::string& local_name() const { return options_.slot.empty() ? runner_.registration.name : options_.slot; }

  Loop loop_;
  const StateFolder& state_;
  const Settings& settings_;
  JobUsers& users_;
  RunnerHealth& health_;
  SpareWorkers& spares_;
  std::vector<ResourceManager*> managers_;
  TotalsByPool* totals_;
  RunningJobs* running_;
  StoredRunner runner_;
  JobOptions options_;
  /// For a job that was on its way when its pool left the configuration.
  config::Pool first_pool_;
  std::optional<User> user_;
  bool keeps_old_user_ = false;
};

}  // namespace harrier::daemon
