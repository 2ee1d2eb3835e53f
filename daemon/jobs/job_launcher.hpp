#pragma once

#include <memory>

#include "daemon/state/state_folder.hpp"

namespace harrier::daemon {

/// A job that has begun, as its runner sees it.
class Job {
 public:
  virtual ~Job() = default;

  virtual const JobRecord& record() const = 0;
  /// Its `always()` steps may go on for `grace`.
  virtual void cancel(Duration grace) = 0;
  /// Asks the server now whether it still wants the job.
  virtual void check_lock() = 0;
  /// Until it has ended, been reported and been cleaned up after. If this is cancelled, the job runs on.
  /// The session keeps the lock of a job in the legacy protocol.
  virtual Task<> see_out(protocol::Connection connection, protocol::Session* session) = 0;

  /// Set once the server has the result of a job whose world stays, until `held_until`.
  Event held;
  WallTime held_until;
  /// Set when the runner has renewed the job's lock, so that the worker need not wait for its own first renewal.
  Event renewed;
  /// All that is left is to store its log and report it.
  Event past_steps;
};

/// Where one runner's jobs run.
struct JobOptions {
  RunnerFolder folder;
  fs::path work_folder;
  /// Whether the server lives in this process, and so ends with it.
  bool embedded = false;
  /// Whether the runner lasts long enough to be worth a job user of its own, and copies of its jobs' logs.
  bool is_lasting = false;
  /// For a runner of an on-demand pool, whose devices are reserved: the name that its user and logs go by.
  std::string slot;
};

/// Begins the jobs of one runner. All of these throw Error.
class JobLauncher {
 public:
  virtual ~JobLauncher() = default;

  /// The job that an earlier daemon left running; null if there is none.
  virtual std::unique_ptr<Job> adopt() = 0;
  /// After adopt(), and before start().
  virtual Task<> prepare() = 0;
  virtual std::unique_ptr<Job> start(const protocol::Connection& connection, protocol::JobTicket ticket,
                                     std::string message) = 0;
  /// Tells the server of a job that start() could not begin.
  virtual Task<> fail(protocol::Connection connection, protocol::JobTicket ticket, std::string reason) = 0;
};

}  // namespace harrier::daemon
