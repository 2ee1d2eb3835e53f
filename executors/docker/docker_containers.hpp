#pragma once

#include "container/engine/job_engine.hpp"
#include "executors/container_executor.hpp"

// Single containers, on the engine. All of these throw Error.
namespace harrier::executors {

enum class ContainerRole { job, service, action };

/// DOCKER_DEFAULT_PLATFORM of the runner's variables.
std::string default_platform(const container::JobEngine& engine);

/// The body of /containers/create for what the workflow asks, once the operator's policy has allowed it. `network` may
/// be empty. The flags that are no part of the body are under "Client".
Json create_request_for(const ContainerSpec& spec, ContainerRole role, const std::string& network,
                        const container::JobEngine& engine, const fs::path& workspace);

/// Holds the request to the job's lease and limits, and returns the container's id.
Task<std::string> create_container(container::JobEngine* engine, Json request, ContainerRole role, container::Say say);
/// A failure names its likely cause, such as the image's architecture.
Task<> start_container(container::JobEngine* engine, std::string id);

/// Whether its health check passes in time; true if it has none.
Task<bool> wait_until_healthy(container::Engine* engine, std::string id, Duration limit);
/// The port on the job's `localhost` for each of the container's, from its description.
StringMap published_ports(Json details);

}  // namespace harrier::executors
