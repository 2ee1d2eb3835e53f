#pragma once

#include <memory>
#include <optional>

#include "base/host.hpp"
#include "executors/executor.hpp"

namespace harrier::executors {

struct HostOptions {
  /// Absent means this process's own.
  std::optional<User> user;
  int oom_score = 500;
  /// If set, a process whose RUNNER_TRACKING_ID is there and differs from this one outlives the job.
  std::optional<std::string> spare_unless_tracked_as;

  /// The official runner's times: from SIGINT to SIGTERM, from SIGTERM to SIGKILL, and for output after the exit.
  Duration interrupt_grace{7500};
  Duration terminate_grace{2500};
  Duration output_grace{5000};
};

/// Runs steps on bare metal.
std::unique_ptr<Executor> make_host_executor(const Loop& loop, HostOptions options);

}  // namespace harrier::executors
