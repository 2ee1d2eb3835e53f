#pragma once

#include <string>

#include "base/os/files.hpp"
#include "link/worker_link.hpp"
#include "protocol/job/launch_client.hpp"

namespace harrier::worker {

/// Names the server that a job's actions come from.
std::string action_server_of(const link::Assignment& assignment, const protocol::JobTicket& ticket);

/// The archives of actions, by server and commit, which all runners of a host share. Nothing proves that an archive is
/// the commit that it is said to be, so no server gets what another sent. Jobs cannot reach it: each gets a copy.
class ActionStore {
 public:
  /// `launch` must outlive it. `read_only_store` is the operator's ACTIONS_RUNNER_ACTION_ARCHIVE_CACHE, or empty.
  ActionStore(const protocol::LaunchClient* launch, fs::path folder, std::string server, fs::path read_only_store,
              bool link_unpacked);

  /// Puts the action's files in `destination`. True if they had to be downloaded.
  Task<bool> install(protocol::ResolvedAction action, fs::path destination) const;

 private:
  bool link_unpacked(const fs::path& entry, const fs::path& destination) const;
  Task<> download(const protocol::ResolvedAction* action, fs::path draft, Fd* file) const;

  const protocol::LaunchClient* launch_;
  fs::path folder_;
  std::string server_;
  fs::path read_only_store_;
  bool link_unpacked_;
};

}  // namespace harrier::worker
