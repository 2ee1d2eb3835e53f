#pragma once

#include "base/net/http_server.hpp"
#include "daemon/control/status.hpp"
#include "daemon/jobs/job_totals.hpp"

namespace harrier::daemon {

/// What the daemon knows of itself at one moment.
struct DaemonHealth {
  std::vector<RunnerStatus> runners;
  std::vector<PoolStatus> pools;
  /// A runner whose loop has stopped turning; empty if there is none.
  std::string stuck_runner;
  bool last_reload_failed = false;
};

/// What only the metrics tell of.
struct HostUsage {
  std::vector<DeviceStatus> devices;
  std::size_t driver_faults = 0;
  TotalsByPool job_totals;
  /// Of the state folder's disk, in bytes.
  std::optional<std::uint64_t> free_space;
  std::uint64_t min_free_space = 0;
};

/// In Prometheus' text format.
std::string render_metrics(const DaemonHealth& health, const HostUsage& usage);

/// Serves /metrics, /healthz and /readyz at `metrics.listen`, and follows that setting.
class MetricsServer {
 public:
  /// Listens at once. Throws Error. `settings` must outlive it.
  MetricsServer(Loop loop, const Settings* settings, std::function<DaemonHealth()> examine,
                std::function<HostUsage()> measure);
  /// Until it is cancelled.
  Task<> run();

 private:
  void listen();
  Task<> wait_for_other_address();
  Task<> answer(Exchange* exchange) const;

  Loop loop_;
  const Settings& settings_;
  std::function<DaemonHealth()> examine_;
  std::function<HostUsage()> measure_;
  std::string address_;
  std::optional<HttpServer> server_;
};

}  // namespace harrier::daemon
