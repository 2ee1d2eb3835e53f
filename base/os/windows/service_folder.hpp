#pragma once

#include "base/os/windows/win32.hpp"

namespace harrier {

/// Any user may make a folder in %ProgramData%, or a file in such a folder, and could so choose what the service runs.
/// This makes the service's folder, or closes it to others. Throws Error if another has got there first.
void protect_service_folder();

}  // namespace harrier
