#pragma once

#include "daemon/control/status.hpp"
#include "daemon/resources/intake.hpp"
#include "protocol/runner/scale_set_client.hpp"

namespace harrier::daemon {

/// Keeps one scale set and its session, and passes on what its queue says.
class DemandListener {
 public:
  struct Handlers {
    /// The most jobs that the set should have at once. It is asked again when the intake changes.
    std::function<int()> capacity;
    std::function<void(const protocol::Demand&)> on_demand;
  };

  /// The pointers must outlive it.
  DemandListener(const StateFolder* state, Intake* intake, std::string pool, Handlers handlers);

  /// Until it is cancelled.
  Task<> listen(protocol::ScaleSetClient client, protocol::ScaleSetSpec spec);
  /// Removes the scale set from the server, if that can be done, and its record.
  Task<> remove_set(protocol::ScaleSetClient client);

  /// Zero while it has no session.
  std::int64_t set_id() const { return is_open_ ? record_.id : 0; }
  RunnerState state() const { return state_; }
  const std::string& reason() const { return reason_; }

 private:
  Task<> keep_listening(const protocol::ScaleSetClient* client, protocol::ScaleSetSpec spec);
  Task<> open(const protocol::ScaleSetClient* client, protocol::ScaleSetSpec spec);
  Task<> open_session(protocol::Demand* demand);
  Task<> poll_once();
  Task<> wait_for_other_capacity(int capacity);
  Task<> close(const protocol::ScaleSetClient* client);
  Duration note_failure(const protocol::ServiceError& error);

  const StateFolder& state_folder_;
  Intake& intake_;
  std::string pool_;
  Handlers handlers_;
  ScaleSetRecord record_;
  std::optional<protocol::ScaleSetSession> session_;
  bool is_open_ = false;
  protocol::Backoff backoff_{{.first_wait = std::chrono::seconds(1), .longest_wait = std::chrono::seconds(30)}};
  RunnerState state_ = RunnerState::connecting;
  std::string reason_;
};

}  // namespace harrier::daemon
