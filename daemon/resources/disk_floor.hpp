#pragma once

#include "base/os/files.hpp"

namespace harrier::daemon {

/// Why no job should start on the disk that holds `path`, with the fix; or nothing. `min_free` is disk.min_free.
std::string find_shortage(const fs::path& path, std::uint64_t min_free);

}  // namespace harrier::daemon
