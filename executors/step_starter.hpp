#pragma once

#include <memory>

#include "executors/executor.hpp"

namespace harrier::executors {

/// The far ends of what an executor has to one step.
struct StepStreams {
  Fd input;
  Fd output;
  Fd errors;
  /// Takes signals for the step, and tells how it ended.
  Fd control;
};

/// The part of running steps on the host that may need privileges.
class StepStarter {
 public:
  virtual ~StepStarter() = default;

  /// As the job's user. Throws Error.
  virtual void start(const StepCommand& command, StepStreams streams) = 0;
  /// Lets go of the processes that may outlive the job, and returns a line for the log about each of the others.
  virtual std::vector<std::string> name_orphans() = 0;
  /// After those have been killed, a line about each that is still there.
  virtual std::vector<std::string> name_survivors() = 0;
};

/// Follows the steps that `starter` starts, which must outlive it.
std::unique_ptr<Executor> make_host_executor(const Loop& loop, StepStarter* starter);
std::unique_ptr<Executor> make_host_executor(const Loop& loop, std::unique_ptr<StepStarter> starter, Graces graces);

}  // namespace harrier::executors
