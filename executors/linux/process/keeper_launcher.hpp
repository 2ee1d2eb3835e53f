#pragma once

#include "base/os/process.hpp"
#include "executors/executor.hpp"
#include "executors/linux/process/keeper.hpp"

namespace harrier::executors {

/// The file that tells the step helper what to run.
Fd describe_step(const StepCommand& command, const StringMap& environment);

/// Starts keepers on the host from the step helper, which takes a third of the time that a fork of Harrier does.
class KeeperLauncher {
 public:
  /// The helper is kept in `folder`, which only this process's user may be able to change. Where it cannot be kept or
  /// run, or `folder` is empty, keepers are forked.
  explicit KeeperLauncher(const fs::path& folder);

  /// `plan` is for `command`. Throws Error.
  Process start(const Loop& loop, const KeeperPlan& plan, const StepCommand& command);

 private:
  fs::path helper_;
  bool is_installed_ = false;
};

}  // namespace harrier::executors
