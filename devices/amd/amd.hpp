#pragma once

#include "devices/device.hpp"
#include "devices/health/reading.hpp"

// AMD's GPUs, as the kernel's KFD shows them.
namespace harrier::devices {

void discover_amd(Inventory& inventory);
Reading read_amd(const fs::path& root, const Device& device);

}  // namespace harrier::devices
