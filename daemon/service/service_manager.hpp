#pragma once

#include <string>

#include <functional>
#include <span>
#include "base/async/async.hpp"
#include "base/os/files.hpp"

// The daemon's line to systemd, or to the service control manager of Windows. All of these do nothing in a process that
// neither started.
namespace harrier::daemon::service {

/// Runs `program`, which is the rest of main(), and returns its exit code. On Windows the command `service` is `serve`
/// as a service.
int run(std::span<char*> arguments, const std::function<int(std::span<char*>)>& program);
/// What starts the service, for the operator.
std::string_view start_command();

bool is_supervising();

void notify_ready();
void notify_stopping();
/// The line that `systemctl status` shows.
void notify_status(std::string_view line);

/// Zero if there is no watchdog.
Duration watchdog_limit();
void notify_alive();

/// The file of `LoadCredential=NAME`; empty if there is none.
fs::path credential(std::string_view name);

/// Gives a worker that has not begun its job a scope of its own, so that it outlives the service. Throws Error.
Task<> move_to_scope(int pid, std::string runner_name);

}  // namespace harrier::daemon::service
