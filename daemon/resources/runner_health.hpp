#pragma once

#include "daemon/resources/resource_manager.hpp"
#include "protocol/retry.hpp"

namespace harrier::daemon {

/// Withdraws a runner that cannot run jobs, so that it does not take the whole queue and fail it. What it knows goes by
/// the runner's name on this host, and so outlasts an ephemeral registration. An on-demand pool is withdrawn whole.
class RunnerHealth final : public ResourceManager {
 public:
  /// Sets a job up as the runner would. Returns why it cannot, or nothing.
  using Trial = std::function<Task<std::string>()>;

  /// `settings` must outlive it.
  RunnerHealth(const Loop& loop, const Settings* settings, OnCapacityChange on_change)
      : settings_(*settings), on_change_(std::move(on_change)), trials_(loop) {}

  /// Before the runner's first poll.
  void watch(const JobPlace& place, Trial trial);
  /// Forgets the failed jobs of a pool's runners, or of all if `pool` is empty, and has them tried at once.
  void resume(std::string_view pool);

  Task<> run() override;
  Capacity capacity_for(const config::Pool& pool) const override;
  Capacity capacity_of(std::string_view runner_name) const override;
  void prepare_job(const JobPlace&, link::Assignment&) const override {}
  void begin_job(const JobPlace& job) override;
  Task<> end_job(JobPlace job, bool lost) override;

 private:
  struct Record {
    JobPlace place;
    Trial trial;
    /// What a look at its disks and folders has found.
    std::string obstacle;
    /// Why its last job or trial could not be set up. Only a trial ends that.
    std::string fault;
    int faults_in_a_row = 0;
    int failures_in_a_row = 0;
    bool is_in_use = false;
    SteadyClock::time_point next_trial;
    protocol::Backoff waits{{.first_wait = std::chrono::seconds(4), .longest_wait = std::chrono::minutes(5)}};
  };

  Task<> make_rounds();
  Task<> try_out(Record* record);
  /// Only a thorough look writes to the disk.
  void look_at(Record& record, bool thoroughly);
  Capacity capacity_with(const Record& record) const;

  const Settings& settings_;
  OnCapacityChange on_change_;
  IgnoreCaseMap<Record> records_;
  Notifier troubled_;
  TaskGroup trials_;
};

}  // namespace harrier::daemon
