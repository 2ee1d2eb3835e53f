#pragma once

#include "base/os/files.hpp"

namespace harrier::devices {

/// Whether the host has NVSwitches and is seen to run no Fabric Manager, without which CUDA does not start there.
/// False where the host's processes cannot be seen, as in a container.
bool lacks_fabric_manager(const fs::path& root);

}  // namespace harrier::devices
