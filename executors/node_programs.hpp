#pragma once

#include <map>

#include "executors/executor.hpp"

namespace harrier::executors {

/// Each `nodeMAJOR/bin/node` in the folder.
std::map<int, fs::path> nodes_in(const fs::path& folder);

/// What a program writes, cut short; "it cannot be started" if that is so.
Task<std::string> output_of(Executor* executor, StepCommand command);

struct NodeVersion {
  /// Zero if it is no working Node.
  int major = 0;
  /// As in "v24.16.0", or why it does not run.
  std::string text;
};

/// Through an executor, and so with a step's rights: a job may have put the program there.
Task<NodeVersion> ask_node_version(Executor* executor, fs::path program, StringMap environment = {});

/// As in "x86_64, glibc"; empty if it is no program.
std::string describe_program(std::string_view first_bytes);

}  // namespace harrier::executors
