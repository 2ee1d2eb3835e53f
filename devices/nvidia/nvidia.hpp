#pragma once

#include "devices/nvidia/nvml.hpp"
#include "devices/settings.hpp"

// NVIDIA's GPUs and MIG instances. All but has_nvidia_signs() is for a probe process.
namespace harrier::devices {

/// Whether NVML is worth asking.
bool has_nvidia_signs(const HostSettings& settings);
/// A GPU that does not answer within `health.timeout` gets a fault, and leaves a thread behind that still uses `nvml`.
void discover_nvidia(const Nvml* nvml, const HostSettings& settings, Inventory& inventory);
/// What keeps NVML from starting, with the fix.
std::string explain_driver_fault(const Nvml& nvml);

}  // namespace harrier::devices
