#pragma once

#include "base/net/http_server.hpp"
#include "daemon/control/status.hpp"
#include "daemon/site.hpp"

namespace harrier::daemon {

/// What the daemon knows of itself at one moment.
struct DaemonHealth {
  std::vector<RunnerStatus> runners;
  std::vector<PoolStatus> pools;
  /// A runner whose loop has stopped turning; empty if there is none.
  std::string stuck_runner;
  bool last_reload_failed = false;
};

/// In Prometheus' text format.
std::string render_metrics(const Site& site, const DaemonHealth& health);

/// Serves /metrics, /healthz and /readyz at `metrics.listen`, and follows that setting.
class MetricsServer {
 public:
  /// Listens at once. Throws Error.
  MetricsServer(Site* site, std::function<DaemonHealth()> examine);
  /// Until it is cancelled.
  Task<> run();

 private:
  void listen();
  Task<> wait_for_other_address();
  Task<> answer(Exchange* exchange) const;

  Site& site_;
  std::function<DaemonHealth()> examine_;
  std::string address_;
  std::optional<HttpServer> server_;
};

}  // namespace harrier::daemon
