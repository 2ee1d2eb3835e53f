#pragma once

#include "devices/health/health.hpp"

namespace harrier::devices {

/// What a worker is told of devices: it takes its lease by itself, so it needs no daemon to wait for one.
struct Claim {
  HostSettings settings;
  Inventory inventory;
  Request request;
  fs::path marks_folder;
};

struct HeldDevice {
  Device device;
  Hold hold;
};

/// Waits in line until the devices can be had, and says why whenever the reason changes. Throws Error if too few have
/// been out of quarantine for `health.wait_limit`. A job that comes back for others keeps its `arrival`, and so its
/// turn.
Task<std::vector<HeldDevice>> acquire_devices(const Inspector* inspector, Request request, Claimant claimant,
                                              std::function<void(std::string_view)> say,
                                              SteadyClock::time_point arrival = SteadyClock::now());

/// As in "gpu0, gpu1: leased to node-1; gpu2: quarantined (Xid 79)". It leaves out those that are free.
std::string describe_standings(const Ledger& ledger, const std::vector<Device>& devices);

}  // namespace harrier::devices
