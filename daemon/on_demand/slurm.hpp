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

  /// `settings` must outlive it.
  explicit Slurm(const Settings* settings) : settings_(*settings) {}

  /// Returns the job's id.
  Task<std::string> submit(config::SlurmSettings settings, std::string script);
  /// As of a moment after `since`. All jobs share one query, to spare the controller.
  Task<JobState> state_of(std::string job, SteadyClock::time_point since);
  Task<> cancel(std::string job);

 private:
  Task<std::string> run(std::vector<std::string> arguments, std::string input = {}, StringMap variables = {}) const;

  const Settings& settings_;
  Mutex asking_;
  SteadyClock::time_point asked_at_;
  std::map<std::string, JobState> queue_;
};

/// The secrets are here-documents, and so in no command line and no variable.
std::string batch_script(const config::SlurmSettings& settings, const std::string& runner_version,
                         const std::string& ca_pem, const std::string& jit_config);

/// `slurm` must outlive it. The runner on the node is given the version and the CA.
std::unique_ptr<RunnerLauncher> make_slurm_launcher(Slurm* slurm, config::SlurmSettings settings,
                                                    std::string runner_version, std::string ca_pem);

}  // namespace harrier::daemon
