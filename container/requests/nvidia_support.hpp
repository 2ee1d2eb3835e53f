#pragma once

#include <string_view>
#include <vector>

#include "base/os/files.hpp"
#include "base/text/json_fwd.hpp"
#include "devices/leases/lease.hpp"

// How NVIDIA's GPUs and driver get into the containers of one engine.
namespace harrier::container {

enum class NvidiaMode {
  cdi,
  device_request,  ///< As `docker run --gpus`, through the toolkit's hook.
  nodes,           ///< With no toolkit: Harrier passes the nodes and mounts the driver.
};

/// As the configuration spells it.
std::string_view mode_name(NvidiaMode mode);

/// The best way that the engine has. `info` is its reply to /info, and `search_path` is where its hooks would be.
NvidiaMode choose_nvidia_mode(const Json& info, const devices::Lease& lease, std::string_view search_path);

struct DriverFile {
  fs::path on_host;
  fs::path in_container;
};

/// The libraries of the loaded driver's version, at places that need no ldconfig, and its programs.
std::vector<DriverFile> find_driver_files(const fs::path& root, std::string_view version);

/// What NVIDIA's runtime passes beside the GPUs when a variable such as NVIDIA_MOFED asks for it. A GPU's CDI
/// specification lacks these, and the engine reads no such variable.
struct NvidiaExtra {
  std::string variable;
  std::vector<devices::Node> nodes;
  std::vector<DriverFile> files;
  /// It is more than a part of the GPU's driver.
  bool needs_privilege = false;
};

/// Those that a create request asks for, without the nodes that belong to another lease.
std::vector<NvidiaExtra> find_nvidia_extras(const Json& request, const devices::Lease& lease);

}  // namespace harrier::container
