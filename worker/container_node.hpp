#pragma once

#include "container/names.hpp"
#include "executors/executor.hpp"
#include "worker/node_runtime.hpp"

namespace harrier::worker {

/// Finds a Node that runs in the job's container. Each of the host's is mounted there, and tried when an action needs
/// one: only the image's own loader can tell whether a program fits its architecture and C library.
class ContainerNode {
 public:
  /// The programs in their order of preference, each with its major version or 0.
  explicit ContainerNode(const std::vector<NodeRuntime>& on_host);

  const std::vector<container::Mount>& mounts() const { return mounts_; }

  /// That major version, else the nearest that runs; the image's own comes last. Throws an Error that explains.
  Task<NodeRuntime> find(int major, executors::Executor* container);

 private:
  struct Candidate {
    fs::path on_host;
    NodeRuntime inside;
    bool is_tried = false;
    /// Why it does not run.
    std::string failure;
  };

  Task<std::string> explain(executors::Executor* container) const;

  std::vector<Candidate> candidates_;
  std::vector<container::Mount> mounts_;
  Mutex trying_;
};

/// As in "x86_64, glibc"; empty if it is no program.
std::string describe_program(std::string_view first_bytes);

}  // namespace harrier::worker
