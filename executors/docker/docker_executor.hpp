#pragma once

#include "base/os/ids.hpp"
#include "container/engine/job_engine.hpp"
#include "executors/container_executor.hpp"

namespace harrier::executors {

struct StepHelper {
  /// In the runner's private folder.
  fs::path folder;
  /// As install_helper() for that folder.
  std::function<Fd()> install;
};

struct DockerOptions {
  /// It must outlive the executor.
  container::JobEngine* engine = nullptr;
  StepHelper helper;
  fs::path workspace;
  fs::path home_of_steps;
  /// For build contexts.
  fs::path scratch_folder;
  /// The port of a hub on this machine's loopback, which the job container is to reach; zero if there is none.
  int hub_port = 0;
  /// Hears of every password before it is used.
  std::function<void(std::string_view)> on_secret;
  container::OpenTranscript open_transcript;
  /// Hears who the job container's steps run as, before the first one; nothing if the host's id is not known.
  std::function<Task<>(std::optional<FileOwner>)> on_container_user;
  Graces graces;
};

std::unique_ptr<ContainerExecutor> make_docker_executor(const Loop& loop, DockerOptions options);

/// Gives all in `folder` back to the folder's owner, through a container: for a runner that is not root. Throws Error.
Task<> give_back_through_engine(container::JobEngine* engine, StepHelper helper, fs::path folder);

}  // namespace harrier::executors
