#pragma once

#include "base/os/ports.hpp"

namespace harrier::worker {

/// Passes on what arrives at `listening` to `target`, until it is cancelled. A target with no address is the address
/// that the client asked for. TCP connections run in `connections`, and so outlast it.
Task<> relay_port(Fd listening, Endpoint target, TaskGroup* connections);

}  // namespace harrier::worker
