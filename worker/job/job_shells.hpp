#pragma once

#include "base/os/messages.hpp"
#include "worker/job/job_containers.hpp"

namespace harrier::worker {

/// The terminals that `harrier shell` opens in a job. Each starts as a `run` step would at that moment.
///
/// The client sends one message: its TERM, its columns and rows, and a command or nothing. It gets "terminal" with the
/// user's end of one, and later "exit" with the code; or "refusal" with the reason. When it hangs up, the shell ends.
class JobShells {
 public:
  /// All must outlive it.
  JobShells(const Loop& loop, const JobInputs* job, const JobContexts* contexts, const JobEnvironment* environment,
            JobSignals* signals, executors::Executor* host, JobContainers* containers)
      : job_(*job),
        contexts_(*contexts),
        environment_(*environment),
        signals_(*signals),
        host_(*host),
        containers_(*containers),
        shells_(loop) {}

  /// `log` is never written to.
  void open(StepLog* log);
  /// Before the job's processes are ended, which ends the shells too.
  void refuse_more() { signals_.open_shell = nullptr; }
  /// After that.
  Task<> close();

 private:
  Task<> serve(Fd connection, StepLog* log);
  Task<> run_shell(AsyncFd* client, Message request, StepLog* log);

  const JobInputs& job_;
  const JobContexts& contexts_;
  const JobEnvironment& environment_;
  JobSignals& signals_;
  executors::Executor& host_;
  JobContainers& containers_;
  TaskGroup shells_;
};

}  // namespace harrier::worker
