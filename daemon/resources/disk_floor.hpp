#pragma once

#include "base/os/files.hpp"
#include "container/engine/engine.hpp"

namespace harrier::daemon {

/// Why no job should start on the disk that holds `path`, with the fix; or nothing. `min_free` is disk.min_free.
std::string find_shortage(const fs::path& path, std::uint64_t min_free);
/// The first of any of these that exists. The daemon may be in a container that lacks the others.
std::string find_shortage(const std::vector<fs::path>& folders, std::uint64_t min_free);
/// Where an engine of this machine keeps its images.
Task<std::vector<fs::path>> find_data_folders(container::Engine* engine);

}  // namespace harrier::daemon
