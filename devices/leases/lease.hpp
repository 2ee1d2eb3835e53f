#pragma once

#include "devices/device.hpp"

namespace harrier::devices {

/// Which devices a process can open, and so how the vendors' variables must count.
enum class View { whole_host, lease_only };

/// The devices that one job has to itself.
struct Lease {
  static Lease of(std::vector<Device> leased, const Inventory& inventory);

  /// False on a host whose accelerators Harrier leaves alone.
  bool is_managed = false;
  fs::path root = "/";
  std::vector<Device> devices;
  /// All that it takes to use them.
  std::vector<Node> nodes;
  /// Those of the host's other devices.
  std::vector<Node> hidden_nodes;
  /// How many devices the host has of each vendor.
  std::map<Vendor, std::size_t> host_counts;
  /// False if the node of another GPU is not known, so that nothing can hide it.
  bool can_hide_others = true;
  VisibleDevices visible_devices = VisibleDevices::automatic;

  bool has(Vendor vendor) const;
  std::vector<std::string> names() const;
  std::vector<std::string> ids() const;
  /// Sets HARRIER_DEVICES and the vendors' own variables, and removes those that would contradict them.
  void set_variables(View view, StringMap& environment) const;
};

/// As in "0,1,2".
std::string numbers_from_zero(std::size_t count);

/// The `count` of `free` that work best together and leave the rest most usable; none if no set of them will do.
std::vector<Device> choose_devices(const std::vector<Device>& free, std::size_t count);
/// How many leases of that size could be made of them at once.
int count_leases(std::vector<Device> free, std::size_t count);

}  // namespace harrier::devices
