#pragma once

#include "base/async/async.hpp"
#include "link/worker_link.hpp"

namespace harrier::worker {

/// Does what the assignment's `errand` names, in a job's sandbox. Returns the exit code, and prints why it is not 0.
Task<int> run_errand(const link::Assignment* assignment);

}  // namespace harrier::worker
