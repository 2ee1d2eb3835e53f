#pragma once

#include <functional>

#include "base/async/async.hpp"
#include "base/text/json_fwd.hpp"
#include "devices/health/reading.hpp"
#include "devices/settings.hpp"

// A sick driver can hang or crash whoever calls it, so each question goes to a process of its own, with a deadline.
namespace harrier::devices {

/// All that the host has, and the declared devices.
Task<Inventory> discover(HostSettings settings);

/// Every call that discovery and a health check make to NVIDIA's library, with its answer: a JSON array.
Task<Json> trace_nvidia_driver(HostSettings settings);

/// One for each device, from one process; none if it gives no answer in time.
Task<std::vector<Reading>> take_readings(HostSettings settings, std::vector<Device> devices);
/// What stands for the reading of a device that gave none.
Reading unanswered_reading(const HealthSettings& health);
/// No answer in time is a reading with a fault.
Task<Reading> take_reading(HostSettings settings, Device device);

/// Passes on readings of the devices twice a second, and a last one when `stop` is set. Then it ends.
Task<> watch_devices(HostSettings settings, std::vector<Device> devices, Event* stop,
                     std::function<void(const std::vector<Reading>&)> on_readings);

}  // namespace harrier::devices
