#pragma once

#include "daemon/history/history_keeper.hpp"
#include "daemon/jobs/job_users.hpp"
#include "daemon/jobs/running_job.hpp"
#include "daemon/resources/device_manager.hpp"
#include "daemon/resources/runner_health.hpp"
#include "daemon/runners/runner.hpp"
#include "daemon/warm/warm_copies.hpp"
#include "daemon/warm/warm_images.hpp"

namespace harrier::daemon {

/// Makes the parts that all runners of one process share, and wires them together, once. Only what a command starts
/// owns one, and passes it to nobody: each other class gets just the parts that it uses.
class RunnerHost {
 public:
  using ReadSettings = Settings::Values (*)(config::Config config, const fs::path& state_folder);

  /// The pools know nothing of the hardware until configure().
  RunnerHost(const Loop& loop, const fs::path& state_dir, config::Config config,
             ReadSettings read_settings = Settings::Values::read);
  RunnerHost(const RunnerHost&) = delete;

  /// Fits the configuration to the hardware, and takes it, with `.env` as it is now. After an Error the old one holds.
  Task<> configure(config::Config config);
  /// Runs the resource managers and the look-ups of releases, until it is cancelled.
  Task<> run();
  /// For runners whose jobs run in workers.
  MakeRunner runner_maker();

  const StateFolder state;
  Settings settings;
  Connections connections;
  JobUsers users;
  TotalsByPool job_totals;
  RunningJobs running_jobs;
  HistoryKeeper history;
  DeviceManager devices;
  RunnerHealth health;
  WarmCopies warm_copies;
  WarmImages warm_images;

 private:
  OnCapacityChange reconsider_intake();

  Loop loop_;
  ReadSettings read_settings_;
  std::unique_ptr<ResourceManager> isolation_;
  std::unique_ptr<ResourceManager> docker_;
  std::unique_ptr<ResourceManager> disks_;
  SpareWorkers spares_;
  /// In the order in which they clean up after a job.
  std::vector<ResourceManager*> managers_;

 public:
  Intake intake;
};

}  // namespace harrier::daemon
