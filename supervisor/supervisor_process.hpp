#pragma once

#include "base/os/process.hpp"
#include "link/worker_link.hpp"
#include "supervisor/channel.hpp"

namespace harrier::supervisor {

/// A job's supervisor, as the child of its worker.
class SupervisorProcess {
 public:
  /// Before the worker has read any of the job, started a thread or caught a signal. Throws Error.
  SupervisorProcess(const Loop& loop, const link::Assignment& assignment);

  /// This process enters the job's view, and under a job user gives up root. Only that gets it the supervisor, which
  /// must not outlive this. Throws Error.
  std::unique_ptr<link::Supervisor> give_up_privileges();

  Task<int> wait() { return process_->wait(); }
  /// It then tears down what is left of the job, and ends.
  void dismiss() { channel_->close(); }

 private:
  Loop loop_;
  /// Whom the worker becomes.
  std::optional<User> user_;
  std::unique_ptr<Process> process_;
  std::unique_ptr<Channel> channel_;
};

}  // namespace harrier::supervisor
