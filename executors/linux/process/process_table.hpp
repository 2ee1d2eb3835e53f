#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "executors/linux/process/process_scan.hpp"

namespace harrier::executors {

/// The living processes below `ancestor`, parents first.
std::vector<ProcessEntry> descendants_of(pid_t ancestor);

/// The NAME=VALUE strings that the process was started with; none if they cannot be read.
std::vector<std::string> environment_of(pid_t pid);

}  // namespace harrier::executors
