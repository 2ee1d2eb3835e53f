#include "worker/errand.hpp"

#include "base/os/host.hpp"
#include "base/os/terminal.hpp"
#include "supervisor/supervisor_process.hpp"
#include "worker/steps/host_scripts.hpp"

namespace harrier::worker {
namespace {

/// Nothing here knows the job's secrets, so what a hook prints cannot be shown.
struct DroppedOutput final : executors::OutputSink {
  void on_output(const executors::Output&) override {}
};

/// It removes nothing that is sound, since a job that was on its way may be starting beside it.
Task<> try_a_step(const JobInputs* job, link::Supervisor* supervisor) {
  make_own_folder(job->folders.tools);
  if (job->placement.home == job->folders.home) make_own_folder(job->folders.home, 0700);
  write_all(open_unnamed_file(job->folders.work).get(), "true");
  DroppedOutput output;
  const ProcessSpec shell = shell_command("exit 0");
  executors::StepCommand command{.program = shell.program,
                                 .arguments = {shell.arguments.begin() + 1, shell.arguments.end()},
                                 .argument_line = shell.argument_line,
                                 .directory = job->folders.work};
  const int exit_code = co_await supervisor->executor().run(std::move(command), &output);
  if (exit_code != 0) throw Error("{} exits with code {} in a job's sandbox", shell.program.string(), exit_code);
}

Task<> run_completed_hook(const JobInputs* job, link::Supervisor* supervisor) {
  if (job->assignment.settings.completed_hook.empty()) co_return;
  JobSignals signals;
  const JobContexts contexts(job, &signals);
  JobEnvironment environment(job->assignment.environment, job->folders.work);
  environment.adopt_user(job->placement);
  NodeFinder node(job->assignment.settings.node, program_path(), environment.host_variables());
  HostScripts scripts(&job->folders, &contexts, &environment, &node, &supervisor->executor());
  DroppedOutput output;
  const int exit_code = co_await scripts.run_with_input(job->assignment.settings.completed_hook, {}, &output);
  if (exit_code != 0) throw Error("it exited with code {}", exit_code);
}

Task<> do_errand(const link::Assignment* assignment, link::Supervisor* supervisor) {
  const link::Placement& placement = supervisor->placement();
  if (!placement.failure.empty()) throw Error(placement.failure);
  protocol::JobMessage message;
  message.ticket.repository = assignment->repository;
  message.contexts["github"] = workflow::Object{{"repository", assignment->repository}};
  const JobInputs job(assignment, &placement, &message);
  co_await supervisor->give_files_back();
  co_await supervisor->take_caches();
  link::Remarks ignore = [](const link::Remark&) {};
  co_await supervisor->build_sandbox({}, ignore);
  Task<> work =
      assignment->errand == link::Errand::trial ? try_a_step(&job, supervisor) : run_completed_hook(&job, supervisor);
  co_await std::move(work);
}

Task<> end_errand(link::Supervisor* supervisor) {
  co_await supervisor->executor().end_job();
}

}  // namespace

Task<int> run_errand(const link::Assignment* assignment) {
  const Loop loop = co_await current_loop;
  supervisor::SupervisorProcess process(loop, *assignment);
  const std::unique_ptr<link::Supervisor> supervisor = process.give_up_privileges();
  std::string failure;
  try {
    co_await finally(do_errand(assignment, supervisor.get()), end_errand(supervisor.get()));
  } catch (const Error& error) {
    failure = error.what();
  }
  write_all(standard_output, failure);
  process.dismiss();
  co_await process.wait();
  co_return failure.empty() ? 0 : 1;
}

}  // namespace harrier::worker
