#pragma once

#include "container/engine/engine_address.hpp"

namespace harrier::container {

/// Carries one connection between a local socket and an engine on TCP, until the engine ends it.
Task<> tunnel_to_engine(Fd local, EngineAddress address);

}  // namespace harrier::container
