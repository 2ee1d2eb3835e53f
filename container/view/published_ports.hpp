#pragma once

#include <map>

#include "container/engine/job_engine.hpp"

// The engine publishes ports in the host's network. For a job with a network of its own, it is asked for any free port
// of the host's loopback, and the port that the job asked for leads there. A label keeps what was asked.
namespace harrier::container {

/// Changes the body of /containers/create in that way, if it asks for a fixed port.
void make_ports_private(Json& request);
/// Puts what was asked back into a container's description, or into its entry of a list. False if it has no such port.
bool show_asked_ports(Json& container);
/// From a running container's entry of a list: the host's port for each of the job's.
std::map<JobPort, std::uint16_t> forwardings_of(const Json& entry);

/// Keeps the job's ports leading to the containers that run now. It does nothing unless the job has its own network.
class PublishedPorts {
 public:
  explicit PublishedPorts(JobEngine* engine) : engine_(*engine) {}

  /// Before a container is created.
  void admit(Json& request);
  bool has_any() const { return needed_.is_set(); }
  /// If one of its ports is taken, it kills the container and throws EngineRefusal, as the engine would.
  Task<> after_start(std::string id);
  Task<> after_stop();
  /// Follows containers that end or start again by themselves, until it is cancelled.
  Task<> watch();

 private:
  struct Forwarding {
    std::string container;
    std::uint16_t host_port = 0;
    bool operator==(const Forwarding&) const = default;
  };

  /// Returns why a container does not have all of its ports, by its id.
  Task<StringMap> update();
  Task<> follow_events();

  JobEngine& engine_;
  std::map<JobPort, Forwarding> forwarded_;
  Mutex updating_;
  Event needed_;
};

}  // namespace harrier::container
