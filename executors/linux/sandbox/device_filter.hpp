#pragma once

#include <vector>

#include "base/os/files.hpp"

// A cgroup's device filter makes open() and mknod() of a device fail with EPERM, for root too, whatever its path.
// These allow all but what they are given, add to the filters that are already in force, and throw Error.
namespace harrier::executors {

struct DeviceNumber {
  unsigned major = 0;
  unsigned minor = 0;
  bool is_block = false;

  bool operator==(const DeviceNumber&) const = default;
};

void deny_devices_v2(const fs::path& cgroup, const std::vector<DeviceNumber>& denied);
void deny_devices_v1(const fs::path& cgroup, const std::vector<DeviceNumber>& denied);

}  // namespace harrier::executors
