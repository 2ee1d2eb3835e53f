#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/async/async.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "executors/executor.hpp"

namespace harrier::worker {

struct NodeChoice {
  int major = 0;
  /// Empty unless the switches contradict each other.
  std::string warning;
};

struct NodePolicy {
  /// The server's two flags.
  bool require_24 = false;
  bool default_to_24 = false;
  StringMap step_environment;
  StringMap runner_environment;
};

/// Which Node runs an action that declares `declared`, such as "node16".
NodeChoice choose_node(std::string_view declared, const NodePolicy& policy);

/// Older ones cannot even load the actions toolkit.
inline constexpr int oldest_usable_node = 16;

/// Any newer Node comes before an older one, which lacks what the action may use.
inline bool is_nearer(int major, int other, int wanted) {
  return std::pair(major < wanted, std::abs(major - wanted)) < std::pair(other < wanted, std::abs(other - wanted));
}

struct NodeRuntime {
  int major = 0;
  fs::path program;
};

/// Looks for Node among those that the operator has configured or installed, beside Harrier's own program, and on the
/// runner's PATH, in that order.
class NodeFinder {
 public:
  NodeFinder(std::map<int, fs::path> configured, const fs::path& harrier_program, StringMap environment);

  /// That major version, else the nearest one. Throws an Error that says how to get one. Whatever has to be run to
  /// learn its version is run by `host`.
  Task<NodeRuntime> find(int major, executors::Executor* host);
  /// All that it would consider. The major version is 0 where only running the program would tell.
  std::vector<NodeRuntime> programs() const;

 private:
  std::map<int, fs::path> bundled() const;
  std::vector<fs::path> on_search_path() const;
  Task<> probe_system(executors::Executor* host);

  std::map<int, fs::path> configured_;
  fs::path program_folder_;
  StringMap environment_;
  std::optional<std::map<int, fs::path>> system_;
};

}  // namespace harrier::worker
