#pragma once

#include <set>

#include "base/os/files.hpp"

namespace harrier::daemon {

/// For a folder of folders of files. If they take more than `limit`, it removes the least recently written until they
/// take a tenth less, so that the next ones cost no search. Returns what is left. Its memory does not grow with their
/// number. Blocks.
std::uint64_t trim_store(const fs::path& store, std::uint64_t limit, const std::set<fs::path>& in_use,
                         const std::stop_token& stop);

}  // namespace harrier::daemon
