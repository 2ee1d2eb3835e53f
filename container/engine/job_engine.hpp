#pragma once

#include "container/engine/engine_host.hpp"
#include "container/job_ports.hpp"
#include "container/requests/build_limits.hpp"
#include "container/requests/passthrough.hpp"
#include "container/settings.hpp"

namespace harrier::container {

class EngineView;
class PublishedPorts;

/// The engine as one job may use it. What is in container/view/ works on this.
class JobEngine {
 public:
  /// `host` must outlive it.
  JobEngine(JobAccess access, StringMap environment, EngineHost* host);
  ~JobEngine();

  /// Before the first use. Throws Error.
  Task<> connect();
  /// Whether this job or a lost one before it may have left something.
  bool is_used() const { return engine_ || host_.noted_use(); }
  /// These two are valid after connect().
  Engine& engine() { return engine_.value(); }
  /// What Docker's client would give each container and build, by the operator's configuration.
  const StringMap& proxies() const { return proxies_; }

  const Settings& settings() const { return access_.settings; }
  const StringMap& environment() const { return environment_; }
  EngineHost& host() const { return host_; }
  EngineView& view() const { return *view_; }
  PublishedPorts& published() const { return *published_; }
  /// Tells this job's containers, networks and volumes from those of every other.
  const std::string& id() const { return id_; }
  bool keeps_deployments() const { return access_.keeps_deployments; }

  /// Labels the body of a request that creates a container, a network or a volume. Unless that `stays`, it ends with
  /// the job.
  void add_labels(Json& request, bool stays = false) const;

  /// Removes all that ends with a job of this runner, and returns how many things that was.
  Task<std::size_t> remove_all();
  /// After remove_all() and the repair of ownership.
  void forget_use();

  void hide_passwords_of(const StringMap& proxies) const;

  /// Hears of what must not show in the job's log.
  std::function<void(std::string_view)> on_secret;
  /// Both are for warm starts. The port is one of the host's loopback that the job container is to reach too.
  std::function<void(ImageUse)> on_image_use;
  std::uint16_t cache_port = 0;
  Passthrough passthrough;
  BuildLimits builds;
  /// Null unless the job has a network of its own.
  JobPorts* ports = nullptr;

 private:
  JobAccess access_;
  StringMap environment_;
  EngineHost& host_;
  std::string id_;
  Mutex connecting_;
  std::optional<Engine> engine_;
  StringMap proxies_;
  std::unique_ptr<EngineView> view_;
  std::unique_ptr<PublishedPorts> published_;
};

}  // namespace harrier::container
