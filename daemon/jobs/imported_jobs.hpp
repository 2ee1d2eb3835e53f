#pragma once

#include "config/config.hpp"
#include "daemon/state/state_folder.hpp"
#include "link/worker_link.hpp"

// How the jobs of an imported runner differ from the others.
namespace harrier::daemon {

/// Whether they run as the official runner's user, in its folders. Else they keep only its variables.
bool keeps_old_user(const StoredRunner& runner, const config::Config& config);

/// Puts the runner's own `.env`, `.path` and `.setup_info` over those of the host. Throws Error.
void apply_old_environment(const RunnerFolder& folder, link::Assignment& assignment);

/// After that, and after the resource managers, for a runner that keeps_old_user().
void apply_old_user(const OldSetup& old, link::Assignment& assignment);

}  // namespace harrier::daemon
