#pragma once

#include "container/engine/job_engine.hpp"

namespace harrier::container {

/// Serves the engine's API to a job's own `docker` clients, until it is cancelled. What creates a container, a network
/// or a volume goes through `engine`'s rules; all else is passed on as it is. `own_folders` are the job's, which it may
/// mount whatever the policy says.
Task<> serve_socket_proxy(Fd listening, JobEngine* engine, std::vector<fs::path> own_folders);

}  // namespace harrier::container
