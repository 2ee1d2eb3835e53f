#pragma once

#include "base/text/json_records.hpp"
#include "devices/health/reading.hpp"
#include "devices/settings.hpp"

// How the daemon, workers and probes, all of one version, tell each other of devices.
namespace harrier::devices {

HARRIER_JSON_RECORD(Node, path, name, type, major_number, minor_number, group, mode)
HARRIER_JSON_RECORD(Device, name, id, vendor, vendor_name, model, driver, index, memory_bytes, numa_node, bus_id,
                    is_slice, lacks_persistence, labels, nodes, shared_nodes, links, fault, variables, probe_command,
                    reset_command)
HARRIER_JSON_RECORD(Inventory, root, devices, foreign, faults)
HARRIER_JSON_RECORD(Request, count, vendor, model, least_memory, names, visible_devices)
HARRIER_JSON_RECORD(HealthSettings, timeout, settle, interval, reset_timeout, wait_limit, idle_memory,
                    ignored_processes, probe_command, reset_command)
HARRIER_JSON_RECORD(HostSettings, root, nvml_library, lock_folder, health)
HARRIER_JSON_RECORD(Holder, pid, name, memory_bytes)
HARRIER_JSON_RECORD(Reading, memory_used_bytes, utilisation, temperature_celsius, uncorrected_errors, holders,
                    shows_a_desktop, xids, fault)

}  // namespace harrier::devices
