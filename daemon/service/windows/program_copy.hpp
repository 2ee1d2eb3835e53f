#pragma once

#include "base/os/files.hpp"

namespace harrier::daemon::service {

/// Windows cannot replace a program that runs, so jobs run a copy, and an upgrade leaves them alone. This copies the
/// program, its libraries and its Node into `copies`, removes older copies that no job uses, and returns the new
/// program.
fs::path copy_program_into(const fs::path& copies);

}  // namespace harrier::daemon::service
