#include "worker/resources/job_isolation.hpp"

#include "base/os/accounts.hpp"
#include "worker/resources/local_servers.hpp"

namespace harrier::worker {

Task<> JobIsolation::provide(StepLog* log) {
  // With `process.clean` off, no process has the id that is looked for.
  const bool cleans = !iequals(job_.message.variable("process.clean"), "false");
  std::string tracking_id = cleans ? environment_.host_variable("RUNNER_TRACKING_ID") : "";
  link::BuiltSandbox built = co_await supervisor_.build_sandbox(std::move(tracking_id), remarks_to(log));
  const devices::View view = built.hides_other_devices ? devices::View::lease_only : devices::View::whole_host;
  environment_.announce_lease(view);
  if (job_.folders.work != job_.assignment.work_folder)
    built.private_folders.push_back({job_.folders.work, job_.assignment.work_folder});
  if (!limits_.private_network) keep_local_servers_apart(built.private_folders, job_.folders, environment_);
  container::Passthrough& passthrough = engine_.passthrough;
  passthrough.steps_view = view;
  passthrough.private_folders = std::move(built.private_folders);
  passthrough.memory_limit = limits_.memory;
  passthrough.cpu_limit = limits_.cpus;
  passthrough.process_limit = limits_.processes;
  passthrough.cpu_share = std::move(built.cpu_share);
  for (const std::string& name : job_.assignment.grants.groups) {
    if (const std::optional<GroupId> group = find_group(name)) passthrough.groups.push_back(*group);
  }
  engine_.builds.cgroup = std::move(built.build_cgroup);
  engine_.builds.memory = limits_.memory;
  engine_.builds.cpus = limits_.cpus;
}

void JobIsolation::explain_limits(StepLog& log, int exit_code, bool in_container) {
  if (limits_.memory == 0 && limits_.processes == 0) return;
  const executors::LimitHits earlier = std::exchange(reported_, supervisor_.limit_hits());
  const bool was_killed = reported_.killed_for_memory != earlier.killed_for_memory;
  if (was_killed || (in_container && exit_code == executors::killed_exit_code && limits_.memory != 0)) {
    log.annotate(
        {.level = exit_code == 0 ? Annotation::Level::warning : Annotation::Level::failure,
         .message = fmt::format("A process was {}{} because the job ran out of memory: this runner allows it {}.",
                                platform().has_linux_kernel ? "killed" : "refused more",
                                was_killed ? "" : ", most likely", format_size(limits_.memory))});
  }
  if (reported_.refused_processes != earlier.refused_processes)
    log.warning(fmt::format("The job could not start a process or thread: this runner allows it {} at once.",
                            limits_.processes));
}

Task<> JobIsolation::take_back(StepLog* log) {
  engine_.passthrough.private_folders.clear();
  const bool all_ended = co_await supervisor_.end_processes();
  if (!all_ended) log->write("##[warning]Some of the job's processes cannot be killed; the runner goes on trying.");
}

}  // namespace harrier::worker
