#include "worker/resources/job_isolation.hpp"

#include "base/crypto/crypto.hpp"
#include "base/log.hpp"

namespace harrier::worker {
namespace {

using devices::View;

constexpr Duration kill_patience = std::chrono::seconds(10);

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
std::vector<fs::path> paths_in_use(const JobState& job) {
  const link::Assignment& assignment = job.assignment;
  const container::Settings& docker = job.engine.settings();
  std::vector<fs::path> paths{assignment.work_folder,
                              assignment.spool_folder,
                              assignment.action_store,
                              program_path(),
                              assignment.settings.shared_tool_cache,
                              assignment.settings.started_hook,
                              assignment.settings.completed_hook,
                              docker.hooks,
                              job.engine.socket(),
                              job.lease.root};
  paths.insert(paths.end(), docker.node.begin(), docker.node.end());
  for (const auto& [major, program] : assignment.settings.node) paths.push_back(program);
  for (const devices::Node& node : job.lease.nodes) paths.push_back(node.path);
  for (const devices::Node& node : job.lease.hidden_nodes) paths.push_back(node.path);
  for (const auto& [name, value] : job.runner_environment) {
    if (name == "PWD" || name == "OLDPWD") continue;
    for (const std::string& part : split_list(value, ":")) {
      if (part.starts_with('/')) paths.emplace_back(part);
    }
  }
  return paths;
}

}  // namespace

JobIsolation::JobIsolation(const Loop& loop, const link::Assignment& assignment, const protocol::JobMessage& message,
                           const StringMap& environment)
    : user_(job_user(assignment.settings)),
      limits_(assignment.confinement),
      name_(std::string(executors::job_name_prefix) + make_uuid().substr(0, 13)),
      view_(name_) {
  executors::HostOptions options{.user = user_, .enclosure = &enclosure_, .helper_folder = assignment.spool_folder};
  const std::optional<std::int64_t> score = parse_integer(value_or_empty(environment, "PIPELINE_JOB_OOMSCOREADJ"));
  if (score && std::abs(*score) <= 1000) options.oom_score = static_cast<int>(*score);
  if (assignment.settings.allow_daemons) {
    // With `process.clean` off, no process has the id that is looked for.
    options.spare_unless_tracked_as =
        iequals(message.variable("process.clean"), "false") ? "" : environment.at("RUNNER_TRACKING_ID");
  }
  executor_ = executors::make_host_executor(loop, std::move(options));
}

Task<> JobIsolation::provide(JobState* job, StepLog* log) {
  const FileAccess own_rights;
  enter_cgroup(*job);
  set_limits(*log);
  job->lease.set_variables(hide_devices(job->lease, *log), job->runner_environment);
  for (const devices::Node& node : job->lease.nodes) {
    if (node.group != 0) enclosure_.groups.push_back(node.group);
  }
  enter_view(*job, *log);
  container::Passthrough& passthrough = job->engine.passthrough;
  passthrough.private_folders = view_.private_folders();
  passthrough.memory_limit = limits_.memory;
  passthrough.cpu_limit = limits_.cpus;
  passthrough.process_limit = limits_.processes;
  job->on_process_end = std::bind_front(&JobIsolation::explain_limits, this);
  co_return;
}

void JobIsolation::enter_cgroup(const JobState& job) {
  cgroup_.emplace(executors::find_own_cgroups(), name_);
  cleanup_ = {.owner = job.assignment.spool_folder,
              .cgroups = cgroup_->possible_folders(),
              .folders = view_.possible_folders(),
              .spared = job.assignment.settings.allow_daemons};
  record_lock_ = executors::write_cleanup_record(limits_.records_folder / (name_ + ".json"), cleanup_);
  try {
    cgroup_->create();
    enclosure_.door = &cgroup_->door();
  } catch (const Error& error) {
    cgroup_failure_ = is_root() ? error.what() : "the runner is not root";
    cgroup_.reset();
  }
}

void JobIsolation::set_limits(StepLog& log) {
  const auto apply = [&](const std::string& what, const std::function<void()>& set) {
    try {
      if (!cgroup_) throw Error(cgroup_failure_);
      set();
      log.write("This job may use " + what);
    } catch (const Error& error) {
      log.warning(fmt::format("The limit of {} is not enforced on the host: {}.", what, error.what()));
    }
  };
  if (limits_.memory != 0)
    apply(format_size(limits_.memory) + " of memory", [this] { cgroup_->limit_memory(limits_.memory); });
  if (limits_.cpus != 0) apply(fmt::format("{} CPUs", limits_.cpus), [this] { cgroup_->limit_cpus(limits_.cpus); });
  if (limits_.processes != 0)
    apply(fmt::format("{} processes", limits_.processes), [this] { cgroup_->limit_processes(limits_.processes); });
}

View JobIsolation::hide_devices(const devices::Lease& lease, StepLog& log) {
  std::vector<executors::DeviceNumber> numbers;
  for (const devices::Node& node : lease.hidden_nodes) {
    if (node.type != '-') numbers.push_back({node.major_number, node.minor_number, node.type == 'b'});
  }
  if (lease.hidden_nodes.empty()) return View::whole_host;
  try {
    if (!is_root()) throw Error("the runner is not root");
    if (!cgroup_) throw Error(cgroup_failure_);
    if (numbers.empty()) throw Error("their files are no device nodes");
    log.write(fmt::format("The host's other devices are hidden from this job ({})", cgroup_->deny(numbers)));
    return View::lease_only;
  } catch (const Error& error) {
    log.write(
        fmt::format("##[warning]Only variables keep this job from the host's other devices, since {}.", error.what()));
    return View::whole_host;
  }
}

void JobIsolation::enter_view(JobState& job, StepLog& log) {
  if (!limits_.private_tmp || !is_root()) return;
  std::vector<fs::path> needed = paths_in_use(job);
  needed.insert(needed.end(), limits_.shared_paths.begin(), limits_.shared_paths.end());
  try {
    view_.make_private(needed);
  } catch (const Error& error) {
    log.write(fmt::format("This job shares /tmp and /dev/shm with the host: {}", error.what()));
  }
}

bool JobIsolation::cover(const fs::path& path, const fs::path& replacement) {
  try {
    const FileAccess own_rights;
    if (is_root()) view_.cover(path, replacement);
    return is_root();
  } catch (const Error& error) {
    log_debug("{}", error.what());
    return false;
  }
}

void JobIsolation::explain_limits(StepLog& log, int exit_code, bool in_container) {
  constexpr int killed = 128 + SIGKILL;
  const FileAccess own_rights;
  const std::int64_t kills = cgroup_ ? cgroup_->killed_for_memory() : 0;
  const bool was_killed = std::exchange(killed_for_memory_, kills) != kills;
  if (was_killed || (in_container && exit_code == killed && limits_.memory != 0)) {
    log.annotate(
        {.level = exit_code == 0 ? Annotation::Level::warning : Annotation::Level::failure,
         .message = fmt::format("A process was killed{} because the job ran out of memory: this runner allows it {}.",
                                was_killed ? "" : ", most likely", format_size(limits_.memory))});
  }
  const std::int64_t refusals = cgroup_ ? cgroup_->refused_forks() : 0;
  if (std::exchange(refused_forks_, refusals) != refusals)
    log.warning(fmt::format("The job could not start a process or thread: this runner allows it {} at once.",
                            limits_.processes));
}

Task<> JobIsolation::take_back(JobState* job, StepLog* log) {
  job->on_process_end = nullptr;
  {
    const FileAccess own_rights;
    view_.leave();
  }
  job->engine.passthrough.private_folders.clear();
  if (!record_lock_) co_return;
  const fs::path record = limits_.records_folder / (name_ + ".json");
  const bool cleared = co_await executors::clean_up_job(record, cleanup_, kill_patience);
  if (!cleared && !cleanup_.spared)
    log->write("##[warning]Some of the job's processes cannot be killed; the runner goes on trying.");
  record_lock_.close();
}

}  // namespace harrier::worker
