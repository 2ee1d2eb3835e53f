#pragma once

#include "daemon/control/metrics.hpp"
#include "daemon/on_demand/dispatcher.hpp"
#include "daemon/runner_host.hpp"
#include "daemon/runners/standing_runner.hpp"

namespace harrier::daemon {

/// Serves the stored runners and the configured pools of one state folder.
class Daemon {
 public:
  /// Throws Error if another daemon has the folder. It calls `read_config` now, and for each reload.
  Daemon(const Loop& loop, const fs::path& state_dir, std::function<config::Config()> read_config);

  /// Until it is cancelled, or no runner is left that could ever take a job. Running jobs are left to run on.
  /// Throws Error if there is nothing to serve.
  Task<> run();

 private:
  struct Entry {
    StandingRunner runner;
    bool is_served = false;
  };

  /// For each server that has a token, by its name.
  using Admins = IgnoreCaseMap<std::shared_ptr<RunnerAdmin>>;

  Admins admins_for(const config::Config& config);
  void use_admins(const Admins& admins);
  void update_standing_runners();
  void serve_standing_runners();
  void update_dispatcher();
  Task<> serve(Entry* entry);
  Task<> wait_until_done();
  Task<> reload();
  Task<> reload_after(std::function<Task<>()> wait);
  Task<> report_to_service_manager();
  Task<> record_outages();
  Task<Json> obey(Json request);
  Json cancel_job(const Json& request);
  DaemonHealth health() const;
  HostUsage usage() const;

  std::function<config::Config()> read_config_;
  RunnerHost host_;
  Fd lock_;
  ReloadSignal reload_signal_;
  Registries registries_;
  /// By folder.
  std::map<fs::path, Entry> standing_;
  Dispatcher dispatcher_;
  Notifier runner_ended_;
  Mutex reloading_;
  /// Where it serves the page; empty if it does not.
  std::string page_address_;
  bool has_reloaded_ = false;
  bool last_reload_failed_ = false;
  TaskGroup tasks_;
};

}  // namespace harrier::daemon
