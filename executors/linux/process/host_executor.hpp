#pragma once

#include "executors/linux/process/keepers.hpp"

namespace harrier::executors {

/// Runs steps on bare metal, with keepers of this process's own.
std::unique_ptr<Executor> make_host_executor(const Loop& loop, HostOptions options);

}  // namespace harrier::executors
