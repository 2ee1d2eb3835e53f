#pragma once

#include "base/async.hpp"
#include "base/files.hpp"

namespace harrier::daemon {

/// Takes the folder out of its place at once, so that no job finds it even if it cannot be removed. The task removes
/// it, and only warns of a failure.
Task<> discard_folder(const fs::path& folder);

/// Removes what an earlier daemon took out of its place in `parent`.
Task<> finish_discarding(fs::path parent);

}  // namespace harrier::daemon
