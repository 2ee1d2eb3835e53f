#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/text/json_fwd.hpp"
#include "devices/leases/lease.hpp"

namespace harrier::container {

/// Which of a lease's devices a create request asked for, by their positions in the lease.
struct DeviceWishes {
  /// With all that it takes to use them, as `--gpus` asks.
  std::set<std::size_t> complete;
  /// By their nodes alone, which stay in the request.
  std::set<std::size_t> by_node;
  /// NVIDIA's names for parts of the driver, such as `video`.
  std::vector<std::string> capabilities;
  /// What it asked for and does not get, for people.
  std::vector<std::string> denied;
};

/// Takes out of the request each way of asking for accelerators that could reach beyond the lease. Numbers count within
/// the lease. `default_runtime` is the engine's. Throws Error for a malformed request.
DeviceWishes take_device_wishes(Json& request, const devices::Lease& lease, std::string_view default_runtime);

}  // namespace harrier::container
