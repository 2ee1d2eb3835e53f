#pragma once

#include "daemon/jobs/job_launcher.hpp"
#include "daemon/jobs/job_totals.hpp"
#include "daemon/jobs/job_users.hpp"
#include "daemon/resources/resource_manager.hpp"

namespace harrier::daemon {

/// Runs each of a runner's jobs in a worker process.
class WorkerLauncher final : public JobLauncher {
 public:
  /// `managers` are in the order in which they clean up. The pointers must outlive it and its jobs.
  WorkerLauncher(Loop loop, const StateFolder* state, const Settings* settings, JobUsers* users,
                 std::vector<ResourceManager*> managers, TotalsByPool* totals, StoredRunner runner, JobOptions options);

  std::unique_ptr<Job> adopt() override;
  Task<> prepare() override;
  std::unique_ptr<Job> start(const protocol::Connection& connection, protocol::JobTicket ticket,
                             std::string message) override;
  Task<> fail(protocol::Connection connection, protocol::JobTicket ticket, std::string reason) override;

 private:
  link::Assignment assignment_for(const protocol::Connection& connection, std::string message) const;
  JobPlace place() const { return {local_name(), settings_.pool_of(runner_), options_.folder, options_.work_folder}; }
  const std::string& local_name() const { return options_.slot.empty() ? runner_.registration.name : options_.slot; }

  Loop loop_;
  const StateFolder& state_;
  const Settings& settings_;
  JobUsers& users_;
  std::vector<ResourceManager*> managers_;
  TotalsByPool* totals_;
  StoredRunner runner_;
  JobOptions options_;
  std::optional<User> user_;
  bool keeps_old_user_ = false;
};

}  // namespace harrier::daemon
