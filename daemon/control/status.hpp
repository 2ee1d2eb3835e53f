#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/async/async.hpp"
#include "daemon/resources/device_manager.hpp"
#include "daemon/state/state_folder.hpp"

namespace harrier::daemon {

enum class RunnerState {
  stopped,
  unregistered,
  connecting,
  idle,
  busy,
  holding,  ///< A failed job, for `harrier shell`.
  waiting,  ///< For devices that are in use.
  drained,
  withdrawn,  ///< Something that its jobs need is out of order.
  unreachable,
  untrusted_certificate,
  wrong_clock,
  session_conflict,
  version_refused,
  refused,
  removed,
  faulty,
};

std::string_view state_name(RunnerState state);

struct RunnerStatus {
  std::string name;
  std::string pool;
  std::string url;
  std::int64_t id = 0;
  std::vector<std::string> labels;
  RunnerState state = RunnerState::stopped;
  /// Why it takes no jobs, and the fix.
  std::string reason;
  std::optional<JobRecord> job;
  /// What it reports; empty unless it runs.
  std::string runner_version;
  std::optional<WallTime> held_until;
};

/// An on-demand pool. It is `idle` while it listens and nothing is in its way.
struct PoolStatus {
  std::string name;
  std::string scale_set;
  std::vector<std::string> labels;
  RunnerState state = RunnerState::connecting;
  std::string reason;
  int assigned_jobs = 0;
  int capacity = 0;
  std::string runner_version;
};

/// The state of what has no capacity for a job.
RunnerState state_without(const Capacity& capacity);
RunnerStatus status_of(const StoredRunner& runner);

/// The document of `harrier status --json`. `daemon_pid` is 0 if no daemon runs.
Json status_json(const std::vector<RunnerStatus>& runners, const std::vector<DeviceStatus>& devices, int daemon_pid,
                 const std::vector<PoolStatus>& pools = {});
/// For the page: that document, with the devices' readings and the drains.
Json overview_json(const std::vector<RunnerStatus>& runners, const std::vector<DeviceStatus>& devices,
                   const std::vector<PoolStatus>& pools, const Drains& drains, const std::string& page_address);
Json device_json(const DeviceStatus& status);

}  // namespace harrier::daemon
