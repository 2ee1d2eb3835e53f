#pragma once

#include "container/engine/job_engine.hpp"

namespace harrier::container {

/// Serves the engine's API to a job's own `docker` clients, by the rules of Routes, until it is cancelled.
/// `own_folders` are the job's, which it may mount whatever the policy says.
Task<> serve_socket_proxy(Fd listening, JobEngine* engine, std::vector<fs::path> own_folders);

}  // namespace harrier::container
