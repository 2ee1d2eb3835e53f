#pragma once

#include "daemon/control/status.hpp"
#include "daemon/runners/runner.hpp"

namespace harrier::daemon {

/// Where one just-in-time runner lives: in this daemon, or in a Slurm job. Each step throws Error.
class RunnerLauncher {
 public:
  virtual ~RunnerLauncher() = default;

  /// Not called for one that an earlier daemon started. What it adds to the record is saved.
  virtual Task<> start(std::string jit_config, JitRecord* record) = 0;
  /// Until the runner has ended. If it is cancelled, a job runs on.
  virtual Task<> run(JitRecord record) = 0;
  /// The runner is no longer registered, and has no job.
  virtual Task<> clear(JitRecord record) = 0;

  /// Since when it could have taken a job; nothing while it waits for a scheduler.
  virtual std::optional<SteadyClock::time_point> ready_since() const = 0;
  /// Whether it is known here to have, or have had, a job.
  virtual bool has_taken_a_job() const = 0;
  /// Its state, reason and job.
  virtual RunnerStatus status() const = 0;
};

/// With a `slurm` in the pool's settings, for a Slurm job; else for this daemon.
using MakeLauncher = std::function<std::unique_ptr<RunnerLauncher>(const config::Pool&, const JitRecord&)>;

/// It has the pool's devices reserved for as long as it exists. The pointers must outlive it.
std::unique_ptr<RunnerLauncher> make_local_launcher(const StateFolder* state, const Settings* settings,
                                                    DeviceManager* devices, MakeRunner make_runner,
                                                    const config::Pool& pool, const JitRecord& record);

}  // namespace harrier::daemon
