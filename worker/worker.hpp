#pragma once

#include "base/net/http.hpp"

namespace harrier::worker {

/// The whole life of a worker process: takes the assignment that the daemon left on its descriptors, runs the job and
/// reports it, with or without the daemon. Returns the exit code. A spare worker brings its `http`.
Task<int> run_worker(std::unique_ptr<HttpClient> http = nullptr);

}  // namespace harrier::worker
