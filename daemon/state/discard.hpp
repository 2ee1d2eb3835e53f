#pragma once

#include "base/async/async.hpp"
#include "base/os/files.hpp"

namespace harrier::daemon {

/// Takes the folder out of its place at once, so that no job finds it even if it cannot be removed. The task removes
/// it, and only warns of a failure. If it is cancelled, the rest is left to finish_discarding().
/// One that holds a mount is emptied where it is, so that the mount does not move.
Task<> discard_folder(const fs::path& folder);

/// The same for a runner's work folder. The operator may have made that a link or a mount, which then stays.
Task<> empty_work_folder(const fs::path& folder);

/// Removes what an earlier daemon took out of its place in `parent`.
Task<> finish_discarding(fs::path parent);

/// Where a job can turn its own work folder into a link, this removes such a link.
void remove_planted_link(const fs::path& work_folder);

}  // namespace harrier::daemon
