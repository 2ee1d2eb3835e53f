#pragma once

#include "container/engine/engine.hpp"

namespace harrier::container {

using IsSpared = std::function<bool(const StringMap& labels)>;

/// Removes the containers, networks and volumes that carry the label, given as NAME=VALUE, but for those that
/// `is_spared` says yes to. A network or volume that another job still uses is left to that job's sweep. It goes on
/// after a failure, and throws the first at the end. Returns how many went.
Task<std::size_t> sweep_labelled(Engine* engine, std::string label, IsSpared is_spared = {});

/// The paths in these folders of the host that deployed containers have mounted, directly or as a volume's device.
Task<std::vector<std::string>> deployed_mounts(Engine* engine, std::vector<fs::path> folders);

}  // namespace harrier::container
