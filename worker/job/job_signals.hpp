#pragma once

#include <string>

#include "base/async/async.hpp"
#include "base/os/files.hpp"

namespace harrier::worker {

/// What has happened to a job from outside.
struct JobSignals {
  /// Steps whose `if` still holds go on.
  bool cancelled = false;
  /// No step goes on.
  bool aborted = false;
  /// Why the job fails; empty if it is merely cancelled.
  std::string failure;
  /// What the operator, or a rule of theirs, has done to it: a sentence for the log and the history.
  std::string intervention;
  bool was_refused = false;
  /// If set, no step starts before this is.
  Event* lock_held = nullptr;
  /// Ends a hold.
  Event released;
  /// Takes a connection from `harrier shell`. Empty while there is no world to enter.
  std::function<void(Fd)> open_shell;
  /// Also notified when a background step is stopped or ends.
  Notifier changed;

  void cancel() {
    cancelled = true;
    changed.notify_all();
  }

  void abort(std::string reason = {}) {
    if (!aborted) failure = std::move(reason);
    aborted = true;
    cancel();
  }

  Task<> wait_for_cancellation() {
    while (!cancelled) co_await changed.wait();
  }
};

}  // namespace harrier::worker
