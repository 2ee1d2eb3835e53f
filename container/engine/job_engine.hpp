#pragma once

#include "container/engine/engine.hpp"
#include "container/requests/passthrough.hpp"
#include "container/settings.hpp"

namespace harrier::container {

/// The engine as one job may use it: whatever is created through it is held to the job's lease, limits and policy, and
/// carries the job's labels.
class JobEngine {
 public:
  /// A worker holds a lock on `marker` from its first use of the engine, and removes it when all is cleaned up.
  JobEngine(JobAccess access, StringMap environment, fs::path marker);

  /// Before the first use. Throws Error.
  Task<> connect();
  /// Whether this job or a lost one before it may have left something.
  bool is_used() const;
  /// Valid after connect().
  Engine& engine() { return engine_.value(); }
  const Settings& settings() const { return access_.settings; }
  const StringMap& environment() const { return environment_; }
  /// Empty if none was there when the job began.
  const fs::path& socket() const { return socket_; }

  /// Labels the body of a request that creates a container, a network or a volume.
  void add_labels(Json& request) const;
  /// Readies the body of /containers/create. Returns what it asked for and does not get.
  std::vector<std::string> admit(Json& request, Passthrough::Devices devices) const;
  /// Tells of an image that the job has made a container of, which can then serve to repair ownership.
  void note_image(const std::string& image) const;
  std::string noted_image() const;

  /// Removes all that has the job's labels, and returns how many things that was.
  Task<std::size_t> remove_all();
  /// After remove_all() and the repair of ownership.
  void forget_use();

  Passthrough passthrough;

 private:
  JobAccess access_;
  StringMap environment_;
  fs::path socket_;
  Fd socket_folder_;
  fs::path marker_;
  Fd marker_lock_;
  Mutex connecting_;
  std::optional<Engine> engine_;
};

/// The marker in a runner's private folder.
fs::path engine_marker(const fs::path& runner_folder);

}  // namespace harrier::container
