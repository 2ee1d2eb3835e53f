#pragma once

#include "base/time.hpp"
#include "devices/device.hpp"

namespace harrier::devices {

/// What each job of a pool is leased.
struct Request {
  /// Stands for as many as match.
  static constexpr int all = -1;

  int count = 0;
  /// Each narrows the choice unless it is empty.
  std::string vendor;
  /// Part of the model's name, or one of the device's labels.
  std::string model;
  std::uint64_t least_memory = 0;
  std::vector<std::string> names;
  VisibleDevices visible_devices = VisibleDevices::automatic;

  /// The devices that a lease may be made of. One that could not be examined is among them unless it is known not to
  /// fit.
  std::vector<Device> candidates(const Inventory& inventory) const;
};

struct HealthSettings {
  /// For each call of a driver, and for the probe command.
  Duration timeout = std::chrono::seconds(30);
  /// How long a device may take to become empty after its job.
  Duration settle = std::chrono::seconds(10);
  /// Between looks at idle and quarantined devices.
  Duration interval = std::chrono::minutes(1);
  Duration reset_timeout = std::chrono::minutes(5);
  /// How long a job waits for devices that are in quarantine.
  Duration wait_limit = std::chrono::minutes(10);
  /// An empty device has at most this in use; zero turns the test off.
  std::uint64_t idle_memory = 512 << 20;
  /// Programs that may have a device open.
  std::vector<std::string> ignored_processes{"Xorg", "Xwayland", "gnome-shell", "nvidia-cuda-mps"};
  /// Lines for /bin/sh, or cmd on Windows.
  std::string probe_command;
  std::string reset_command;
};

/// Where the host's devices are found, and how they are checked.
struct HostSettings {
  fs::path root = "/";
  /// Empty means NVIDIA's usual one.
  std::string nvml_library;
  /// Empty means ROOT/run/lock/harrier.
  fs::path lock_folder;
  /// Only `name` is set in their nodes.
  std::vector<Device> declared;
  HealthSettings health;
};

}  // namespace harrier::devices
