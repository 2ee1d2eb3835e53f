#pragma once

#include "container/engine/job_engine.hpp"

namespace harrier::container {

/// Creates a bridge network for one job, with the host's MTU, and returns its name.
Task<std::string> create_job_network(JobEngine* engine);

/// The interface of the best default route in the text of /proc/net/route; empty if there is none.
std::string default_interface(std::string_view routes);

}  // namespace harrier::container
