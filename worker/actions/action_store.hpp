#pragma once

#include <string>

#include "base/os/files.hpp"
#include "link/supervisor.hpp"
#include "link/worker_link.hpp"
#include "protocol/job/launch_client.hpp"

namespace harrier::worker {

/// Names the server that a job's actions come from.
std::string action_server_of(const link::Assignment& assignment, const protocol::JobTicket& ticket);

/// The archives of actions, by server and commit, which all runners of a host share. Nothing proves that an archive is
/// the commit that it is said to be, so no server gets what another sent. Jobs cannot reach it: each gets a copy.
class ActionStore {
 public:
  /// The pointers must outlive it. `read_only_store` is the operator's ACTIONS_RUNNER_ACTION_ARCHIVE_CACHE, or empty.
  ActionStore(const protocol::LaunchClient* launch, link::ActionArchives* archives, std::string server,
              fs::path read_only_store, bool link_unpacked);

  /// Puts the action's files in `destination`. True if they had to be downloaded.
  Task<bool> install(protocol::ResolvedAction action, fs::path destination) const;

 private:
  /// Its number, and the file.
  using Draft = std::pair<std::size_t, Fd>;

  bool link_unpacked(const fs::path& entry, const fs::path& destination) const;
  Task<> download(const protocol::ResolvedAction* action, Draft* draft) const;
  Fd open_stored(link::ActionArchives::Store store, const std::string& name) const;

  const protocol::LaunchClient* launch_;
  link::ActionArchives* archives_;
  std::string server_;
  fs::path read_only_store_;
  bool link_unpacked_;
};

}  // namespace harrier::worker
