#pragma once

#include <list>

#include "daemon/on_demand/admission.hpp"
#include "daemon/on_demand/demand_listener.hpp"
#include "daemon/on_demand/jit_runner.hpp"
#include "daemon/runners/runner_failure.hpp"

namespace harrier::daemon {

/// One scale set, and the runners that it has been given.
class OnDemandPool {
 public:
  /// The pointers must outlive it. `*client` is empty without an access token or an App, and `*wishes` is notified when
  /// the pool may want another runner. It goes on with the runners that an earlier daemon left.
  OnDemandPool(const Loop& loop, const StateFolder* state, const Settings* settings, Intake* intake,
               Connections* connections, const std::optional<protocol::ScaleSetClient>* client,
               MakeLauncher make_launcher, Notifier* wishes, std::string name);

  /// Until it is cancelled, or has left the configuration and its last runner has ended.
  Task<> run();
  /// Takes in what the configuration says now.
  void update();

  /// Whether a job waits that the pool could start, given the devices.
  bool wants_a_runner();
  void start_runner();

  const config::Pool& settings() const { return pool_; }
  PoolStatus status() const;
  std::vector<RunnerStatus> runners() const;

  WaitingPool waiting;

 private:
  Task<> serve();
  void add_runner(JitRecord record, std::int64_t set);
  Task<> see_out(std::list<JitRunner>::iterator runner, std::int64_t set);
  void take_demand(const protocol::Demand& demand);
  Task<> follow_refusals();
  Task<> try_a_runner();
  void set_refusal(std::optional<RunnerFailure> refusal);
  int capacity() const;
  StoredRunner any_runner() const { return {.pool = pool_.name}; }
  /// The jobs that have no runner; below zero, the runners that have no job.
  int shortfall() const;
  protocol::ScaleSetSpec spec() const;

  const StateFolder& state_;
  const Settings& settings_;
  Intake& intake_;
  Connections& connections_;
  const std::optional<protocol::ScaleSetClient>& client_;
  MakeLauncher make_launcher_;
  Notifier& wishes_;
  /// As the configuration last had it.
  config::Pool pool_;
  bool is_configured_ = false;
  DemandListener listener_;
  int assigned_jobs_ = 0;
  std::list<JitRunner> runners_;
  /// By runner: when a job ended here that the server's count still has.
  std::map<std::int64_t, SteadyClock::time_point> ended_unannounced_;
  bool is_in_line_ = false;
  /// Why the last runner came to nothing, and when the next may be tried.
  std::string failure_;
  SteadyClock::time_point next_attempt_;
  protocol::Backoff fruitless_{{.first_wait = std::chrono::seconds(2), .longest_wait = std::chrono::minutes(5)}};
  /// While the server refuses its runners, the pool offers no capacity: GitHub would assign it jobs that then wait.
  std::optional<RunnerFailure> refusal_;
  Backoffs trials_;
  /// A runner has come to nothing, which may have been a refusal.
  bool is_in_doubt_ = false;
  Notifier doubted_;
  Notifier updated_;
  TaskGroup tasks_;
};

}  // namespace harrier::daemon
