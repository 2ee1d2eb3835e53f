#pragma once

#include <functional>

#include "base/async/async.hpp"
#include "base/os/files.hpp"
#include "base/text/json_fwd.hpp"

// One line of JSON each way, on a socket that only the daemon's user can reach. A request has a `command`.
namespace harrier::daemon {

/// An Error that it throws goes back to the client.
using ControlHandler = std::function<Task<Json>(Json request)>;

/// Answers until it is cancelled.
Task<> serve_control_socket(Fd listening, ControlHandler handle);

/// Nothing if no daemon listens there. Throws what the daemon's handler threw.
Task<std::optional<Json>> ask_daemon(fs::path socket, Json request);
/// For a request that is only a command.
Task<std::optional<Json>> tell_daemon(fs::path socket, std::string_view command);

}  // namespace harrier::daemon
