#pragma once

#include "base/async/async.hpp"
#include "config/config.hpp"

// What the configuration's pools make of the host's hardware.
namespace harrier::daemon {

/// Whether Harrier looks after the accelerators at all. If not, every job sees them all, as on the official runner.
bool manages_devices(const config::Config& config);

/// Gives each pool the labels of its CPU and its devices, and turns `devices = "all"` into a number.
void fit_pools_to_hardware(config::Config& config, const devices::Inventory& inventory);

/// Throws a UsageError for a pool that asks for more than there is, unless a driver's fault may be hiding devices.
void check_pools_against(const config::Config& config, const devices::Inventory& inventory);

}  // namespace harrier::daemon
