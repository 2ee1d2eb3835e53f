#pragma once

#include <memory>
#include <optional>

#include "base/os/host.hpp"
#include "base/os/ids.hpp"
#include "executors/executor.hpp"

// What the daemon and the commands ask of the host, outside any job's sandbox. Each operating system has its own side.
namespace harrier::executors {

/// Runs programs on bare metal, as `user` or else as this process's own.
std::unique_ptr<Executor> make_host_executor(const Loop& loop, std::optional<User> user);

/// If this program was started as a step's keeper, or for a trial, does that work and returns the exit code.
std::optional<int> run_as_helper(std::span<char*> arguments);

/// Gives a folder and all in it to one user, and makes each folder writable. It follows no link, enters no mount, and
/// leaves alone a file that also has a name outside. False if anything could not be changed.
bool give_tree(const fs::path& folder, UserId user, GroupId group);
/// As above, but in and below the paths of `in_use` it takes files only from root and from the owner of `folder`. A
/// container's root can use anybody's files, while its other users would lose theirs.
bool give_tree(const fs::path& folder, UserId user, GroupId group, const std::vector<fs::path>& in_use);

/// Clears what is recorded in `records` and has no worker. It waits only for the processes of `lost_owner`.
Task<> clean_up_abandoned_jobs(fs::path records, std::string lost_owner, Duration patience);

/// "v2" or "v1"; empty if this process can write to no cgroup that keeps a job to its devices.
std::string_view writable_cgroup_version();

/// Where jobs find their work folder if all are to have the same paths. Empty if this host has no place for that.
fs::path common_work_folder();

/// These two try that part of a sandbox. They return why this process cannot give it, or nothing.
Task<std::string> obstacle_to_same_paths();
Task<std::string> obstacle_to_private_network();

/// Tries each part of a sandbox, and leaves nothing behind in `scratch_parent`. For each, "works" or why it does not.
Task<StringMap> try_isolation(fs::path scratch_parent);

}  // namespace harrier::executors
