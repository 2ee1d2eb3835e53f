#pragma once

#include "daemon/control/metrics.hpp"
#include "daemon/on_demand/dispatcher.hpp"
#include "daemon/runners/standing_runner.hpp"

namespace harrier::daemon {

/// Serves the stored runners and the configured pools of one state folder.
class Daemon {
 public:
  /// Throws Error if another daemon has the folder. `site` must outlive it; `read_config` is for reloads.
  Daemon(Site* site, std::function<config::Config()> read_config);

  /// Until it is cancelled, or no runner is left that could ever take a job. Running jobs are left to run on.
  /// Throws Error if there is nothing to serve.
  Task<> run();

 private:
  struct Place {
    StandingRunner seat;
    bool is_served = false;
  };

  void update_seats();
  void serve_seats();
  void update_dispatcher();
  Task<> serve(Place* place);
  Task<> wait_until_done();
  Task<> reload();
  Task<> reload_after(std::function<Task<>()> wait);
  Task<> report_to_systemd();
  Task<Json> obey(Json request);
  DaemonHealth health() const;

  Site* site_;
  std::function<config::Config()> read_config_;
  Fd lock_;
  Signals hang_up_;
  Registry registry_;
  /// By folder.
  std::map<fs::path, Place> places_;
  Dispatcher dispatcher_;
  Notifier seat_ended_;
  Mutex reloading_;
  bool has_reloaded_ = false;
  bool last_reload_failed_ = false;
  TaskGroup tasks_;
};

}  // namespace harrier::daemon
