#pragma once

#include "container/engine/engine.hpp"
#include "container/images/credentials.hpp"
#include "container/names.hpp"
#include "executors/executor.hpp"

namespace harrier::executors {

/// A job container, a service or a Docker action, as the workflow gives it.
struct ContainerSpec {
  /// A service's id.
  std::string alias;
  /// One of these two.
  std::string image;
  fs::path dockerfile;
  container::Credentials credentials;
  /// As written, and as words.
  std::string options;
  std::vector<std::string> option_words;
  std::vector<std::string> ports;
  std::vector<std::string> volumes;
  /// The runner's own.
  std::vector<container::Mount> mounts;
  StringMap environment;
  std::string entrypoint;
  std::vector<std::string> arguments;
  std::string directory;
  /// Then a pull would replace the image that the job means to test.
  bool may_be_built_by_job = false;
};

struct StartedContainer {
  std::string id;
  std::string network;
  /// The host's port for each of the container's.
  StringMap ports;
};

struct StartedContainers {
  StartedContainer job;
  std::vector<StartedContainer> services;
};

/// Where the runner's words and a program's output go: both to one step's log.
struct Report {
  container::Say say;
  OutputSink* sink = nullptr;
  /// For an error that is also to be an annotation.
  container::Say complain;
};

/// The containers of one job. run() is for the job container, and takes its paths. All of these throw Error.
class ContainerExecutor : public Executor {
 public:
  /// Ends once the services are healthy.
  virtual Task<StartedContainers> start(std::optional<ContainerSpec> job, std::vector<ContainerSpec> services,
                                        Report report) = 0;
  /// Ends the job container and the services, however far start() got.
  virtual Task<> stop(Report report) = 0;

  /// Whether steps in the job container reach the job engine's `cache_port`.
  virtual bool relays_loopback() const { return false; }
  /// What stop() would show, for services that are to run on.
  virtual Task<> show_service_logs(Report /*report*/) { co_return; }
  /// Pulls or builds an action's image, unless this job already has.
  virtual Task<> provide_image(ContainerSpec action, container::Say say) = 0;
  /// Returns the exit code. Cancellation ends the container before it is passed on.
  virtual Task<int> run_action(ContainerSpec action, Report report) = 0;
};

}  // namespace harrier::executors
