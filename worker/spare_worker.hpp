#pragma once

#include "base/async/async.hpp"

namespace harrier::worker {

/// The life of a worker that is started before its job: it connects to the server, and waits. Returns the exit code.
Task<int> run_spare_worker();

}  // namespace harrier::worker
