#pragma once

#include "cli/runners/server_access.hpp"

namespace harrier::cli {

/// Has a stored runner that no daemon serves check in, which is the only way to learn whether its server takes its
/// version. Returns the server's words if it does not. Any other failure is for the daemon to tell of.
Task<std::optional<std::string>> find_version_refusal(ServerAccess* servers, daemon::StoredRunner runner);

/// What an operator can do about a version that is too old.
std::string how_to_raise_version(ServerAccess& servers, const daemon::StoredRunner& runner);

}  // namespace harrier::cli
