#pragma once

#include "container/engine/engine_host.hpp"
#include "container/job_ports.hpp"
#include "container/requests/passthrough.hpp"
#include "container/settings.hpp"

namespace harrier::container {

/// The engine as one job may use it: whatever is created through it is held to the job's lease, limits and policy, and
/// carries the job's labels.
class JobEngine {
 public:
  /// `host` must outlive it.
  JobEngine(JobAccess access, StringMap environment, EngineHost* host)
      : access_(std::move(access)), environment_(std::move(environment)), host_(*host) {}

  /// Before the first use. Throws Error.
  Task<> connect();
  /// Whether this job or a lost one before it may have left something.
  bool is_used() const { return engine_ || host_.noted_use(); }
  /// Valid after connect().
  Engine& engine() { return engine_.value(); }
  const Settings& settings() const { return access_.settings; }
  const StringMap& environment() const { return environment_; }
  EngineHost& host() const { return host_; }

  /// Labels the body of a request that creates a container, a network or a volume.
  void add_labels(Json& request) const;
  /// Readies the body of /containers/create. Returns what it asked for and does not get.
  std::vector<std::string> admit(Json& request, Passthrough::Devices devices) const;

  /// Removes all that has the job's labels, and returns how many things that was.
  Task<std::size_t> remove_all();
  /// After remove_all() and the repair of ownership.
  void forget_use();

  Passthrough passthrough;
  /// Null unless the job has a network of its own.
  JobPorts* ports = nullptr;

 private:
  JobAccess access_;
  StringMap environment_;
  EngineHost& host_;
  Mutex connecting_;
  std::optional<Engine> engine_;
};

}  // namespace harrier::container
