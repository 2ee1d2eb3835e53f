#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/async.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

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

struct NodeRuntime {
  int major = 0;
  fs::path program;
};

/// Looks for Node in the configuration, beside Harrier's own program, and on the runner's PATH, in that order.
class NodeFinder {
 public:
  NodeFinder(std::map<int, fs::path> configured, const fs::path& harrier_program, std::string search_path);

  /// That major version, else the nearest one. Throws an Error that says how to get one.
  Task<NodeRuntime> find(int major);

 private:
  std::map<int, fs::path> bundled() const;
  Task<> probe_system();

  std::map<int, fs::path> configured_;
  fs::path program_folder_;
  std::string search_path_;
  std::optional<std::map<int, fs::path>> system_;
};

}  // namespace harrier::worker
