#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/async.hpp"
#include "base/files.hpp"

// One line of JSON each way, on a socket that only the daemon's user can reach.
namespace harrier::daemon {

/// Answers until it is cancelled. `status` gives the document of status_json().
Task<> serve_control_socket(fs::path socket, std::function<std::string()> status);

/// Nothing if no daemon listens there.
Task<std::optional<std::string>> ask_for_status(fs::path socket);

}  // namespace harrier::daemon
