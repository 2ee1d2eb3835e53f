#pragma once

#include "devices/device.hpp"

namespace harrier::devices {

/// Moves to `inventory.foreign` the devices that Slurm, Kubernetes or the variables of `environment` have not given to
/// this process, and numbers the rest as its children will.
void keep_to_allocation(Inventory& inventory, const StringMap& environment);

}  // namespace harrier::devices
