#pragma once

#include <sys/types.h>

#include <cstddef>
#include "executors/process/keeper_report.hpp"

// Each step runs under a keeper: a small process that adopts the step's orphans. Whatever a step starts,
// however it detaches, therefore stays below its keeper, with no need for root or cgroups. The keeper reports how the
// step's own process ended, and lives until nothing is left below it. When its socket closes, which the worker's
// death does too, it kills all that is left. A byte on the socket is a signal for all below it.
// The step helper links this code too, so it uses nothing but the C library.
namespace harrier::executors {

inline constexpr int max_v1_cgroups = 6;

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

  /// The folder of a v2 cgroup, and the `tasks` files of v1 ones.
  int cgroup = -1;
  const int* v1_task_files = nullptr;
  int v1_cgroup_count = 0;
};

/// Every signal must be blocked.
[[noreturn]] void become_keeper(const KeeperPlan& plan);
/// Returns the keeper's pid, or -1 with errno set.
pid_t fork_keeper(const KeeperPlan& plan);

}  // namespace harrier::executors
