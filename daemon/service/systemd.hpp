#pragma once

#include <string>

#include "base/async/async.hpp"
#include "base/os/files.hpp"

// All of these do nothing in a process that systemd did not start.
namespace harrier::daemon::systemd {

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

}  // namespace harrier::daemon::systemd
