#pragma once

namespace harrier::executors {

/// How a step's own process ended, from the keeper that started it.
struct KeeperReport {
  enum class Kind : int { exited, cannot_change_user, cannot_enter_directory, cannot_execute, cannot_enter_cgroup };
  Kind kind;
  /// A wait status or errno; on Windows, an exit code or an error.
  int value;
};

}  // namespace harrier::executors
