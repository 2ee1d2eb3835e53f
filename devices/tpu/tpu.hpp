#pragma once

#include "devices/device.hpp"

namespace harrier::devices {

/// Google's TPU chips, from sysfs alone.
void discover_tpus(Inventory& inventory);

}  // namespace harrier::devices
