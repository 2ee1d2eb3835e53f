#pragma once

#include "base/os/windows/launch.hpp"
#include "executors/sandbox.hpp"

namespace harrier::executors {

/// Holds all the processes of one job, with their limits. None can leave it, and they end with it. Its calls throw
/// Error.
class JobObject {
 public:
  HANDLE handle() const { return handle_of(job_); }
  std::vector<ProcessId> processes() const { return processes_in(job_); }
  void kill() const;

  /// What all its processes have committed. One that asks for more is refused.
  void limit_memory(std::uint64_t bytes);
  void limit_cpus(double cpus);
  void limit_processes(int count);
  LimitHits limit_hits() const;

 private:
  void apply_limits();

  Fd job_ = create_job_object(true);
  /// Tells of each time that a limit was hit.
  Fd events_;
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits_{{.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE}};
  mutable LimitHits hits_;
};

}  // namespace harrier::executors
