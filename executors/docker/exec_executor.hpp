#pragma once

#include "container/engine/engine.hpp"
#include "executors/executor.hpp"

namespace harrier::executors {

struct Exec {
  std::string id;
  std::unique_ptr<container::EngineReply> output;
};

/// Starts the command in a container, as `docker exec` does.
Task<Exec> start_exec(container::Engine* engine, std::string container_id, StepCommand command);
/// Passes the engine's framed stream of a container's output on, to its end.
Task<> pass_output(container::EngineReply* stream, OutputSink* sink);
/// The command's own variables, with the folders that steps have added in front of the container's PATH.
StringMap step_variables(const StepCommand& command, const std::string& container_path);

/// Runs each step as an exec of the engine, for a container in which the step helper cannot run.
std::unique_ptr<Executor> make_exec_executor(container::Engine* engine, std::string container_id,
                                             std::string container_path, Graces graces);

}  // namespace harrier::executors
