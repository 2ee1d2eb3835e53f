#pragma once

#include "container/engine/job_engine.hpp"
#include "worker/warm/cache_proxy.hpp"
#include "worker/warm/warm_checkout.hpp"

namespace harrier::worker {

/// What the warm starts need of the worker.
struct WarmParts {
  HttpClient* http = nullptr;
  link::WarmReport* report = nullptr;
};

/// One job's warm starts, and its account of them. Each that is off, or has a fault, leaves the ordinary way.
class WarmStarts {
 public:
  /// All must outlive it.
  WarmStarts(const Loop& loop, const JobInputs* job, const JobContexts* contexts, const JobEnvironment* environment,
             link::Supervisor* supervisor, container::JobEngine* engine, WarmParts parts);

  /// Before the job has a network of its own, which then relays the port.
  void listen(StepLog& log);
  /// Until it is cancelled.
  Task<> serve();
  WarmCheckout& checkout() { return checkout_; }
  /// For an action that can reach the host's loopback.
  void redirect_cache(const StepRun& run, StringMap& variables) const;

  void note_lease() { leased_at_ = SteadyClock::now(); }
  void note_run_step();
  /// The line for "Complete job"; empty for a job with no devices and no warm starts.
  std::string account() const;

 private:
  void note_image(container::ImageUse use);

  Loop loop_;
  const JobInputs& job_;
  link::WarmStore& cache_copies_;
  container::JobEngine& engine_;
  HttpClient& http_;
  link::WarmReport& report_;
  WarmCheckout checkout_;
  std::optional<CacheProxy> cache_;
  Event listening_;
  std::optional<SteadyClock::time_point> leased_at_;
  std::optional<Duration> leased_before_run_;
};

}  // namespace harrier::worker
