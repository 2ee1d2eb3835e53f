#pragma once

#include "daemon/on_demand/runner_launcher.hpp"
#include "protocol/runner/scale_set_client.hpp"

namespace harrier::daemon {

/// One runner of an on-demand pool, from its creation on the server until nothing of it is left.
class JitRunner {
 public:
  /// The pointers must outlive it. `*client` is empty while the daemon has no token.
  JitRunner(const StateFolder* state, const std::optional<protocol::ScaleSetClient>* client, JitRecord record,
            std::unique_ptr<RunnerLauncher> launcher, Duration idle_limit);

  /// Creates it in the scale set; with a `set` of zero, goes on with one that an earlier daemon made.
  /// Returns why it came to nothing, or nothing if it had a job or was dismissed.
  Task<std::optional<protocol::ServiceError>> run(std::int64_t set);

  /// Whether it should go, unless the server has a job for it.
  void set_surplus(bool surplus);
  void note(const protocol::Demand& demand);

  bool has_taken_a_job() const { return is_started_ || launcher_->has_taken_a_job(); }
  /// Whether the server has said that its job is over, to this daemon or, of a held one, to an earlier.
  bool is_completed() const {
    was_held_ = was_held_ || launcher_->status().state == RunnerState::holding;
    return completed_at_ || was_held_;
  }
  /// Whether it still stands for one of the set's jobs.
  bool is_counted() const { return !is_completed() && !is_removed_; }
  /// After run(): whether the server may still have it. Its record then stays, for remove_left_runner().
  bool may_be_left() const { return may_be_left_; }
  /// After run(): whether it listened for its whole idle limit, and so was not refused.
  bool has_idled() const { return is_overdue_ && launcher_->status().state == RunnerState::idle; }
  const JitRecord& record() const { return record_; }
  RunnerStatus status() const;

 private:
  Task<> start(std::int64_t set);
  Task<> wait_for_dismissal();
  Task<> remove_registration();
  Task<> clean_up();
  std::string why_unused() const;

  const StateFolder* state_;
  const std::optional<protocol::ScaleSetClient>* client_;
  JitRecord record_;
  std::unique_ptr<RunnerLauncher> launcher_;
  Duration idle_limit_;
  bool is_surplus_ = false;
  bool is_started_ = false;
  bool is_overdue_ = false;
  std::optional<SteadyClock::time_point> completed_at_;
  bool is_removed_ = false;
  mutable bool was_held_ = false;
  bool may_be_left_ = false;
  Notifier changed_;
};

/// Makes a runner in the set, has it check in, and removes it. Throws the ServiceError that it meets. If the
/// server may still have it, its record stays, for remove_left_runner().
Task<> try_out_runner(const StateFolder* state, Connections* connections, protocol::ScaleSetClient client,
                      std::int64_t set, JitRecord record);

/// Tries for an hour to remove it from the server, and then removes its record.
Task<> remove_left_runner(const StateFolder* state, const std::optional<protocol::ScaleSetClient>* client,
                          JitRecord record);

}  // namespace harrier::daemon
