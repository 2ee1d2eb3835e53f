#pragma once

#include "protocol/job/results_client.hpp"
#include "worker/log/live_feed.hpp"

namespace harrier::worker {

/// How a worker keeps its job and reports it: to the run service, or in the legacy protocol.
class JobReporter {
 public:
  virtual ~JobReporter() = default;

  /// Ends only when the server has given the job up, and says why. Where the daemon keeps the lock, it never ends.
  virtual Task<std::string> keep_lock() = 0;
  /// Asks now whether the job is still wanted.
  virtual void check_lock() = 0;
  /// Set by the first renewal, which proves that the job is this runner's. Set it when the daemon tells of one.
  virtual Event& lock_held() = 0;

  /// Where steps, logs and summaries go. It must not outlive this. Throws Error.
  virtual std::unique_ptr<protocol::Results> open_results(bool is_distant) = 0;
  /// How the live feed goes without its socket; empty if there is no other way.
  virtual LiveFeed::Post feed_fallback() = 0;
  /// Throws ServiceError.
  virtual Task<> complete(protocol::JobReport report, protocol::RetryPolicy policy) = 0;
};

/// For the protocol that the job came in.
std::unique_ptr<JobReporter> make_job_reporter(const protocol::Connection& connection,
                                               const protocol::JobTicket& ticket, std::string runner_name);

}  // namespace harrier::worker
