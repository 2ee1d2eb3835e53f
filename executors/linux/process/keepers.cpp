#include "executors/linux/process/keepers.hpp"

#include <algorithm>

#include "executors/linux/process/process_table.hpp"

namespace harrier::executors {

void Keepers::start(const StepCommand& command, StepStreams streams) {
  std::vector<std::string> words{command.program.string()};
  words.insert(words.end(), command.arguments.begin(), command.arguments.end());
  const CStringArray arguments(std::move(words));
  const CStringArray environment(command.environment);
  const std::string oom_score = std::to_string(options_.oom_score);
  const JobMembership membership = options_.membership != nullptr ? *options_.membership : JobMembership();
  User user = options_.user.value_or(User());
  user.groups.insert(user.groups.end(), membership.groups.begin(), membership.groups.end());
  std::vector<int> v1_task_files;
  if (membership.cgroup != nullptr)
    std::ranges::transform(membership.cgroup->v1, std::back_inserter(v1_task_files), &Fd::get);

  const KeeperPlan plan{.program = command.program.c_str(),
                        .arguments = arguments.get(),
                        .environment = environment.get(),
                        .directory = command.directory.c_str(),
                        .input = streams.input.get(),
                        .output = streams.output.get(),
                        .errors = streams.errors.get(),
                        .socket = streams.control.get(),
                        .oom_score = oom_score.c_str(),
                        .change_user = options_.user.has_value(),
                        .uid = user.uid,
                        .gid = user.gid,
                        .groups = user.groups.data(),
                        .group_count = user.groups.size(),
                        .cgroup = membership.cgroup != nullptr ? membership.cgroup->v2.get() : -1,
                        .v1_task_files = v1_task_files.data(),
                        .v1_cgroup_count = static_cast<int>(v1_task_files.size())};
  living().push_back(launcher_.start(loop_, plan, command));
}

std::vector<std::string> Keepers::name_orphans() {
  std::vector<std::string> lines;
  for (const Process& keeper : living()) {
    std::vector<ProcessEntry> doomed = descendants_of(keeper.pid());
    const bool spares_some =
        std::erase_if(doomed, [this](const ProcessEntry& process) { return is_spared(process.pid); }) != 0;
    for (const ProcessEntry& process : doomed) {
      lines.push_back(fmt::format("Terminate orphan process: pid ({}) ({})", process.pid, process.name));
      if (spares_some) ::kill(process.pid, SIGKILL);
    }
    // Killing a keeper lets what is left go free.
    if (spares_some) keeper.signal(SIGKILL);
  }
  return lines;
}

std::vector<std::string> Keepers::name_survivors() {
  std::vector<std::string> lines;
  for (const Process& keeper : living()) {
    for (const ProcessEntry& process : descendants_of(keeper.pid()))
      lines.push_back(fmt::format("##[warning]Process {} ({}) cannot be killed, and outlives this job.", process.pid,
                                  process.name));
  }
  return lines;
}

Task<> Keepers::wait_for_all() {
  // A step may have stopped one.
  for (const Process& keeper : keepers_) keeper.signal(SIGCONT);
  for (Process& keeper : keepers_) co_await keeper.wait();
}

std::list<Process>& Keepers::living() {
  keepers_.remove_if([](Process& keeper) { return keeper.has_ended(); });
  return keepers_;
}

bool Keepers::is_spared(pid_t pid) const {
  if (!options_.spare_unless_tracked_as) return false;
  return std::ranges::any_of(environment_of(pid), [this](const std::string& variable) {
    const auto pair = split_once(variable, "=");
    return pair && pair->first == "RUNNER_TRACKING_ID" && pair->second != *options_.spare_unless_tracked_as;
  });
}

}  // namespace harrier::executors
