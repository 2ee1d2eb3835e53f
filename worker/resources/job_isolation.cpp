#include "worker/resources/job_isolation.hpp"

namespace harrier::worker {
namespace {

using devices::View;

std::optional<User> job_user(const link::JobSettings& settings) {
  if (settings.user.empty()) return std::nullopt;
  std::optional<User> user = find_user(settings.user);
  if (!user) throw Error("the job user '{}' no longer exists", settings.user);
  if (settings.groups_of.empty() || settings.groups_of == settings.user) return user;
  if (const std::optional<User> model = find_user(settings.groups_of))
    user->groups.insert(user->groups.end(), model->groups.begin(), model->groups.end());
  return user;
}

/// What the runner's settings and variables name. Any of it may lie in /tmp.
std::vector<fs::path> paths_in_use(const link::Assignment& assignment, const JobEnvironment& environment,
                                   const container::JobEngine& engine) {
  const container::Settings& docker = engine.settings();
  std::vector<fs::path> paths{assignment.work_folder,
                              assignment.spool_folder,
                              assignment.action_store,
                              program_path(),
                              assignment.settings.shared_tool_cache,
                              assignment.settings.started_hook,
                              assignment.settings.completed_hook,
                              docker.hooks,
                              engine.socket(),
                              environment.lease().root};
  paths.insert(paths.end(), docker.node.begin(), docker.node.end());
  for (const auto& [major, program] : assignment.settings.node) paths.push_back(program);
  for (const devices::Node& node : environment.lease().nodes) paths.push_back(node.path);
  for (const devices::Node& node : environment.lease().hidden_nodes) paths.push_back(node.path);
  for (const auto& [name, value] : environment.host_variables()) {
    if (name == "PWD" || name == "OLDPWD") continue;
    for (const std::string& part : split_list(value, ":")) {
      if (part.starts_with('/')) paths.emplace_back(part);
    }
  }
  return paths;
}

}  // namespace

executors::SandboxOptions sandbox_options_for(const JobInputs& job, const StringMap& environment) {
  const link::Assignment& assignment = job.assignment;
  executors::SandboxOptions options{.user = job_user(assignment.settings),
                                    .work_folder = assignment.work_folder,
                                    .private_folder = assignment.spool_folder,
                                    .records_folder = assignment.confinement.records_folder};
  const std::optional<std::int64_t> score = parse_integer(value_or_empty(environment, "PIPELINE_JOB_OOMSCOREADJ"));
  if (score && std::abs(*score) <= 1000) options.oom_score = static_cast<int>(*score);
  if (assignment.settings.allow_daemons) {
    // With `process.clean` off, no process has the id that is looked for.
    options.spare_unless_tracked_as =
        iequals(job.message.variable("process.clean"), "false") ? "" : environment.at("RUNNER_TRACKING_ID");
  }
  return options;
}

Task<> JobIsolation::provide(StepLog* log) {
  sandbox_.create();
  set_limits(*log);
  environment_.announce_lease(hide_devices(*log));
  sandbox_.allow_devices(environment_.lease().nodes);
  container::Passthrough& passthrough = engine_.passthrough;
  passthrough.private_folders = make_private_folders(*log);
  passthrough.memory_limit = limits_.memory;
  passthrough.cpu_limit = limits_.cpus;
  passthrough.process_limit = limits_.processes;
  co_return;
}

void JobIsolation::set_limits(StepLog& log) {
  const auto apply = [&](const std::string& what, const std::function<void()>& set) {
    try {
      set();
      log.write("This job may use " + what);
    } catch (const Error& error) {
      log.warning(fmt::format("The limit of {} is not enforced on the host: {}.", what, error.what()));
    }
  };
  if (limits_.memory != 0)
    apply(format_size(limits_.memory) + " of memory", [this] { sandbox_.limit_memory(limits_.memory); });
  if (limits_.cpus != 0) apply(fmt::format("{} CPUs", limits_.cpus), [this] { sandbox_.limit_cpus(limits_.cpus); });
  if (limits_.processes != 0)
    apply(fmt::format("{} processes", limits_.processes), [this] { sandbox_.limit_processes(limits_.processes); });
}

View JobIsolation::hide_devices(StepLog& log) {
  const std::vector<devices::Node>& others = environment_.lease().hidden_nodes;
  if (others.empty()) return View::whole_host;
  try {
    log.write(fmt::format("The host's other devices are hidden from this job ({})", sandbox_.hide_devices(others)));
    return View::lease_only;
  } catch (const Error& error) {
    log.write(
        fmt::format("##[warning]Only variables keep this job from the host's other devices, since {}.", error.what()));
    return View::whole_host;
  }
}

std::vector<container::PrivateFolder> JobIsolation::make_private_folders(StepLog& log) {
  if (!limits_.private_tmp) return {};
  std::vector<fs::path> needed = paths_in_use(job_.assignment, environment_, engine_);
  needed.insert(needed.end(), limits_.shared_paths.begin(), limits_.shared_paths.end());
  try {
    return sandbox_.make_private_folders(needed);
  } catch (const Error& error) {
    log.write(fmt::format("This job shares /tmp and /dev/shm with the host: {}", error.what()));
    return {};
  }
}

void JobIsolation::explain_limits(StepLog& log, int exit_code, bool in_container) {
  const executors::LimitHits earlier = std::exchange(reported_, sandbox_.limit_hits());
  const bool was_killed = reported_.killed_for_memory != earlier.killed_for_memory;
  if (was_killed || (in_container && exit_code == executors::killed_exit_code && limits_.memory != 0)) {
    log.annotate(
        {.level = exit_code == 0 ? Annotation::Level::warning : Annotation::Level::failure,
         .message = fmt::format("A process was killed{} because the job ran out of memory: this runner allows it {}.",
                                was_killed ? "" : ", most likely", format_size(limits_.memory))});
  }
  if (reported_.refused_processes != earlier.refused_processes)
    log.warning(fmt::format("The job could not start a process or thread: this runner allows it {} at once.",
                            limits_.processes));
}

Task<> JobIsolation::take_back(StepLog* log) {
  engine_.passthrough.private_folders.clear();
  const bool all_ended = co_await sandbox_.destroy();
  if (!all_ended) log->write("##[warning]Some of the job's processes cannot be killed; the runner goes on trying.");
}

}  // namespace harrier::worker
