#pragma once

#include <string>

#include "executors/confinement.hpp"

// These need root, wait for systemd's answer, and throw Error.
namespace harrier::executors {

bool host_runs_systemd();

/// A slice that is there already gets the new limits.
void start_slice(const std::string& name, const Confinement& limits);
/// With all that runs in it. systemd then forgets it.
void stop_slice(const std::string& name);

}  // namespace harrier::executors
