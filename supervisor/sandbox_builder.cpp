#include "supervisor/sandbox_builder.hpp"

#include "supervisor/job_files.hpp"
#include "supervisor/pool_mounts.hpp"

namespace harrier::supervisor {
namespace {

/// `nobody` has none, and the entry of a runner's own user names a folder of the work folder.
bool has_own_home(const User& user, const fs::path& work_folder) {
  const FileAccess as_user(user);
  return is_folder(user.home / ".") && user.home != "/" && !is_within(user.home, work_folder);
}

std::string show_same_paths(const link::Assignment& assignment, const std::optional<User>& user,
                            executors::Sandbox& sandbox, link::Placement& placement) {
  if (!user) return "the runner is not root";
  // A hook has others mount the job's folders, who see only the host's paths.
  if (!assignment.docker.settings.hooks.empty() || assignment.environment.contains("ACTIONS_RUNNER_CONTAINER_HOOKS"))
    return "it uses container hooks";
  try {
    placement.work_folder = sandbox.show_at_common_path(pin_work_folder(assignment, user));
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

/// What the runner's settings and variables name.
std::vector<fs::path> paths_in_use(const link::Assignment& assignment, const devices::Lease& lease) {
  const container::Settings& docker = assignment.docker.settings;
  std::vector<fs::path> paths{assignment.work_folder,
                              assignment.spool_folder,
                              assignment.action_store,
                              program_path(),
                              assignment.settings.shared_tool_cache,
                              assignment.imported.tool_cache,
                              assignment.settings.started_hook,
                              assignment.settings.completed_hook,
                              docker.hooks,
                              lease.root};
  paths.insert(paths.end(), docker.node.begin(), docker.node.end());
  for (const auto& [major, program] : assignment.settings.node) paths.push_back(program);
  for (const devices::Node& node : lease.nodes) paths.push_back(node.path);
  for (const devices::Node& node : lease.hidden_nodes) paths.push_back(node.path);
  for (const auto& [name, value] : assignment.environment) {
    if (name == "PWD" || name == "OLDPWD") continue;
    for (const std::string& part : split_list(value, ":")) {
      if (part.starts_with('/')) paths.emplace_back(part);
    }
  }
  return paths;
}

void set_limits(const executors::Confinement& limits, executors::Sandbox& sandbox, const link::Remarks& remarks) {
  const auto apply = [&](const std::string& what, const std::function<void()>& set) {
    try {
      set();
      remarks({"This job may use " + what});
    } catch (const Error& error) {
      remarks({fmt::format("The limit of {} is not enforced on the host: {}.", what, error.what()),
               link::Remark::Kind::warning});
    }
  };
  if (limits.memory != 0)
    apply(format_size(limits.memory) + " of memory", [&] { sandbox.limit_memory(limits.memory); });
  if (limits.cpus != 0) apply(fmt::format("{} CPUs", limits.cpus), [&] { sandbox.limit_cpus(limits.cpus); });
  if (limits.processes != 0)
    apply(fmt::format("{} processes", limits.processes), [&] { sandbox.limit_processes(limits.processes); });
}

devices::CpuShare pin_cpus(const link::Assignment& assignment, const devices::Lease& lease, executors::Sandbox& sandbox,
                           const link::Remarks& remarks) {
  if (!assignment.confinement.pin_cpus || lease.devices.empty()) return {};
  devices::CpuShare share =
      devices::cpus_near(lease.devices, assignment.devices.value().inventory, devices::own_cpus());
  try {
    sandbox.pin_to(share);
  } catch (const Error& error) {
    throw Error("This job cannot be kept to the CPUs near its devices (isolation.pin_cpus): {}", error.what());
  }
  remarks(
      {fmt::format("This job runs on the CPUs {}, with the memory of the node(s) {}", share.cpus, share.memory_nodes)});
  return share;
}

bool hide_devices(const devices::Lease& lease, executors::Sandbox& sandbox, const link::Remarks& remarks) {
  const std::vector<devices::Node>& others = lease.hidden_nodes;
  if (others.empty() && (platform().has_linux_kernel || lease.can_hide_others)) return false;
  try {
    remarks({fmt::format("The host's other devices are hidden from this job ({})", sandbox.hide_devices(others))});
    return true;
  } catch (const Error& error) {
    remarks({fmt::format("##[warning]Only variables keep this job from the host's other devices, since {}.",
                         error.what())});
    return false;
  }
}

}  // namespace

link::Placement place_job(const link::Assignment& assignment, const std::optional<User>& user,
                          executors::Sandbox& sandbox) {
  link::Placement placement{.work_folder = assignment.work_folder, .is_privileged = is_root()};
  // The profile of a runner's own account goes with its work folder, as a home in that folder does.
  if (user) {
    const bool is_runners_own = !assignment.settings.groups_of.empty() && assignment.settings.groups_of != user->name;
    placement.profile = sandbox.load_profile(is_runners_own && list_folder(assignment.work_folder).empty());
  }
  if (!platform().has_linux_kernel) return placement;
  // The job user's own home would be one for all servers.
  const bool may_keep_home = assignment.server_name.empty() || assignment.imported.keeps_user;
  const bool keeps_home = user && may_keep_home && has_own_home(*user, assignment.work_folder);
  // The steps of a local run are those of whoever started it, in that user's own folders.
  if (assignment.confinement.same_paths.value_or(true) && !assignment.ends_with_daemon) {
    if (const std::string obstacle = show_same_paths(assignment, user, sandbox, placement); !obstacle.empty())
      placement.shortfalls.push_back("This job's paths differ from those on other runners: " + obstacle);
  }
  if (!user) return placement;
  placement.user = user->name;
  placement.home = keeps_home ? user->home : placement.work_folder / link::home_in_work_folder;
  try {
    if (placement.home != user->home) sandbox.show_home(placement.home);
  } catch (const Error& error) {
    placement.shortfalls.push_back(
        fmt::format("The passwd entry of {} does not name $HOME: {}", user->name, error.what()));
  }
  return placement;
}

link::BuiltSandbox confine_job(const link::Assignment& assignment, const devices::Lease& lease,
                               std::vector<fs::path> also_needed, executors::Sandbox& sandbox,
                               const link::Remarks& remarks) {
  const executors::Confinement& limits = assignment.confinement;
  set_limits(limits, sandbox, remarks);
  link::BuiltSandbox built{.hides_other_devices = hide_devices(lease, sandbox, remarks)};
  sandbox.allow_devices(lease.nodes);
  try {
    sandbox.keep_logins_inside();
  } catch (const Error& error) {
    remarks({fmt::format("`sudo -i` and `su` leave this job's limits and see all devices: {}", error.what())});
  }
  built.cpu_share = pin_cpus(assignment, lease, sandbox, remarks);
  std::vector<fs::path> written = also_needed;
  written.insert(written.end(), {assignment.work_folder, assignment.spool_folder, assignment.action_store,
                                 assignment.imported.tool_cache});
  const PoolMounts mounts(limits.mounts, written, &sandbox);
  for (fs::path& path : paths_in_use(assignment, lease)) also_needed.push_back(std::move(path));
  try {
    if (limits.private_tmp) built.private_folders = sandbox.make_private_folders(also_needed, limits.shared_paths);
  } catch (const Error& error) {
    if (is_root() || !assignment.ends_with_daemon)
      remarks({fmt::format("This job shares /tmp and /dev/shm with the host: {}", error.what())});
  }
  mounts.show(built.private_folders, remarks);
  return built;
}

Task<std::string> confine_builds(executors::Confinement limits, executors::Sandbox* sandbox, link::Remarks remarks) {
  std::string cgroup;
  if (limits.memory == 0 && limits.cpus == 0 && limits.processes == 0) co_return cgroup;
  try {
    Task<std::string> limiting = sandbox->limit_builds(std::move(limits));
    cgroup = co_await std::move(limiting);
  } catch (const Error& error) {
    remarks({fmt::format("The limits do not fully bind `docker build`: {}", error.what())});
  }
  co_return cgroup;
}

}  // namespace harrier::supervisor
