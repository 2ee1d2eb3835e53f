#pragma once

#include <sys/types.h>

#include <cstddef>

// Each step runs under a keeper: a forked copy of the worker that adopts the step's orphans. Whatever a step starts,
// however it detaches, therefore stays below its keeper, with no need for root or cgroups. The keeper reports how the
// step's own process ended, and lives until nothing is left below it. When its socket closes, which the worker's
// death does too, it kills all that is left.
namespace harrier::executors {

/// Prepared before the fork, since nothing may be allocated after it.
struct KeeperPlan {
  const char* program;
  char* const* arguments;
  char* const* environment;
  const char* directory;
  int input;
  int output;
  int errors;
  int socket;
  /// For /proc/self/oom_score_adj, so that a job's processes die before the runner's.
  const char* oom_score;
  bool change_user;
  uid_t uid;
  gid_t gid;
  const gid_t* groups;
  std::size_t group_count;
};

struct KeeperReport {
  enum class Kind : int { exited, cannot_change_user, cannot_enter_directory, cannot_execute };
  Kind kind;
  /// A wait status, or errno.
  int value;
};

/// Returns the keeper's pid. Throws Error.
pid_t fork_keeper(const KeeperPlan& plan);

}  // namespace harrier::executors
