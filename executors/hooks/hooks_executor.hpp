#pragma once

#include "executors/container_executor.hpp"

namespace harrier::executors {

/// Runs the operator's script with `input` on its standard input, and returns the exit code.
using RunHook = std::function<Task<int>(std::string input, OutputSink* sink)>;

/// The official runner's container hooks protocol, in which a script stands in for the engine.
std::unique_ptr<ContainerExecutor> make_hooks_executor(RunHook run_hook, fs::path response_folder);

}  // namespace harrier::executors
