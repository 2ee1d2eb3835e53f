#pragma once

#include "container/names.hpp"
#include "executors/node_programs.hpp"
#include "worker/actions/node_runtime.hpp"

namespace harrier::worker {

/// Finds a Node that runs in the job's container. Each of the host's is mounted there, and tried when an action needs
/// one: only the image's own loader can tell whether a program fits its architecture and C library. The package's Node
/// carries its own C library. Any other is mounted a second time, with the host's, for images that it does not fit.
class ContainerNode {
 public:
  /// The programs in their order of preference, each with its major version or 0.
  ContainerNode(const std::vector<NodeRuntime>& on_host, const fs::path& launcher_folder);

  const std::vector<container::Mount>& mounts() const { return mounts_; }
  /// Whether some of those are in `launcher_folder`, which install_launcher() must then fill.
  bool needs_launcher() const { return needs_launcher_; }

  /// That major version, else the nearest that runs; the image's own comes last. Throws an Error that explains.
  Task<NodeRuntime> find(int major, executors::Executor* container);

 private:
  struct Candidate {
    /// Empty unless it is the host's, as it is.
    fs::path on_host;
    NodeRuntime inside;
    std::optional<executors::NodeVersion> answer;
  };

  void add_with_hosts_c_library(const fs::path& program, int major, const fs::path& launcher_folder);
  Task<std::string> explain(executors::Executor* container) const;

  std::vector<Candidate> candidates_;
  std::vector<container::Mount> mounts_;
  bool needs_launcher_ = false;
  Mutex trying_;
};

}  // namespace harrier::worker
