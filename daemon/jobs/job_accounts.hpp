#pragma once

#include "daemon/jobs/job_users.hpp"

// How the operating system makes the users of jobs. Each has its own side.
namespace harrier::daemon {

/// As in "a daemon that runs as root".
std::string_view who_changes_user();
/// What makes `disk.work_folder` safe from other users.
std::string_view how_to_close_work_disk();
/// Where the package does not make that user, this does. Throws Error.
void provide_packaged_user();
/// Creates it if need be. `home` is where its jobs will find theirs. Throws Error.
Task<std::optional<User>> provide_job_user(std::string name, fs::path home);

}  // namespace harrier::daemon
