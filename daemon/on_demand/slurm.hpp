#pragma once

#include "daemon/on_demand/runner_launcher.hpp"

namespace harrier::daemon {

/// Slurm, through its commands. Each call throws an Error that has Slurm's own words.
class Slurm {
 public:
  struct JobState {
    /// As in "PENDING" and "Resources". Empty for a job that has left the queue.
    std::string state;
    std::string reason;
  };

  /// `site` must outlive it.
  explicit Slurm(Site* site) : site_(*site) {}

  /// Returns the job's id.
  Task<std::string> submit(config::SlurmSettings settings, std::string script);
  /// As of a moment after `since`. All jobs share one query, to spare the controller.
  Task<JobState> state_of(std::string job, SteadyClock::time_point since);
  Task<> cancel(std::string job);

 private:
  Task<std::string> run(std::vector<std::string> arguments, std::string input = {}, StringMap variables = {}) const;

  Site& site_;
  Mutex asking_;
  SteadyClock::time_point asked_at_;
  std::map<std::string, JobState> queue_;
};

/// The secrets are here-documents, and so in no command line and no variable.
std::string batch_script(const config::SlurmSettings& settings, const std::string& runner_version,
                         const std::string& ca_pem, const std::string& jit_config);

/// Both must outlive it.
std::unique_ptr<RunnerLauncher> make_slurm_launcher(Site* site, Slurm* slurm, config::SlurmSettings settings);

}  // namespace harrier::daemon
