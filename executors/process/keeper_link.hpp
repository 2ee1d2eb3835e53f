#pragma once

#include <optional>

#include "executors/process/keeper_report.hpp"
#include "executors/step_starter.hpp"

// Each step runs under a keeper: a process that reports how the step's own ended, and lives until nothing is left of
// all that the step started. If its socket closes, it kills that. Each operating system has a keeper of its own.
namespace harrier::executors {

/// The descriptors between the worker and one keeper.
struct StepPlumbing {
  explicit StepPlumbing(const StepCommand& command);

  StepStreams steps_ends;
  Fd output;
  Fd errors;
  Fd control;
};

/// For all of the step's processes.
enum class KeeperOrder : char { interrupt, terminate, kill };
/// One to a keeper that is gone is dropped.
void order_keeper(int socket, KeeperOrder order);

/// Throws an Error that says why, if the command did not start. There is no report from a keeper that was killed.
int exit_code_in(const std::optional<KeeperReport>& report, const StepCommand& command);

}  // namespace harrier::executors
