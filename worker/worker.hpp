#pragma once

#include "base/async/async.hpp"

namespace harrier::worker {

/// The whole life of a worker process: takes the assignment that the daemon left on its descriptors, runs the job and
/// reports it, with or without the daemon. Returns the exit code.
Task<int> run_worker();

}  // namespace harrier::worker
