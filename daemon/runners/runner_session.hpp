#pragma once

#include <memory>

#include "daemon/state/state_folder.hpp"

namespace harrier::daemon {

/// A runner's session with its server, over the years: opened and closed, kept on disk for the next daemon, and moved
/// when the server sends new settings. What waits throws ServiceError, unless it says otherwise.
class RunnerSession {
 public:
  RunnerSession(protocol::Connection connection, protocol::Registration registration, RunnerFolder folder);

  /// The protocol's calls. Hold the pointer for as long as one is under way.
  std::shared_ptr<protocol::Session> calls() const { return session_; }
  bool is_open() const { return handle_.has_value(); }
  /// Whether the open one has another runner version, or other settings, than a new one would.
  bool is_outdated() const;

  /// Goes on with the one that an earlier daemon left open, if there is one.
  void restore();
  /// A cancellation waits a few seconds for the reply: a session that nobody knows of locks its runner out.
  Task<> open();
  /// Never fails, and takes two seconds at most. If the server does not answer it stays open, as it is.
  Task<> close();
  /// Makes the open one outdated, and has the next log in anew.
  void start_over() { has_new_settings_ = true; }
  /// The server no longer has it.
  void forget();
  /// Opens a session, polls once as a busy runner, and closes it. That shows the server that the runner is alive,
  /// and shows whether the server takes its version. A job that is offered all the same is left for another runner.
  Task<> check_in();
  /// A failure is logged, and leaves all as it was.
  Task<> refresh_config(protocol::ConfigRefresh asked);

 private:
  void aim(bool at_migrated_address);
  Task<> open_and_save();
  Task<> listen_briefly(Duration time);

  protocol::Connection connection_;
  protocol::Registration registration_;
  RunnerFolder folder_;
  std::shared_ptr<protocol::Session> session_;
  bool is_migrated_ = false;
  bool has_new_settings_ = false;
  std::optional<protocol::SessionHandle> handle_;
};

}  // namespace harrier::daemon
