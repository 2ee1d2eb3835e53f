#include "executors/linux/process/keeper_launcher.hpp"

#include "base/error.hpp"
#include "base/log.hpp"
#include "executors/helper_image.hpp"

namespace harrier::executors {
namespace {

ProcessSpec keeper_command(const fs::path& helper, const KeeperPlan& plan, const Fd& step) {
  ProcessSpec spec{.program = helper,
                   .arguments = {"harrier-step", "keep", plan.oom_score, plan.cgroup < 0 ? "0" : "1",
                                 std::to_string(plan.v1_cgroup_count)},
                   .descriptors = {plan.input, plan.output, plan.errors, plan.socket, step.get(), plan.cgroup},
                   .new_session = true};
  spec.descriptors.insert(spec.descriptors.end(), plan.v1_task_files, plan.v1_task_files + plan.v1_cgroup_count);
  if (!plan.change_user) return spec;
  for (const unsigned id : {plan.uid, plan.gid}) spec.arguments.push_back(std::to_string(id));
  for (const gid_t id : std::span(plan.groups, plan.group_count)) spec.arguments.push_back(std::to_string(id));
  return spec;
}

}  // namespace

Fd describe_step(const StepCommand& command, const StringMap& environment) {
  std::string text;
  // As for exec itself, an entry ends at its first NUL.
  const auto add = [&text](const std::string& entry) { text.append(entry.c_str()).push_back('\0'); };
  add(command.directory);
  add(std::to_string(1 + command.arguments.size()));
  add(command.program);
  for (const std::string& argument : command.arguments) add(argument);
  for (const auto& [name, value] : environment) add(name + '=' + value);
  return open_memory_file(text);
}

KeeperLauncher::KeeperLauncher(const fs::path& folder) : helper_(folder.empty() ? folder : folder / "harrier-step") {}

Process KeeperLauncher::start(const Loop& loop, const KeeperPlan& plan, const StepCommand& command) {
  try {
    if (!helper_.empty()) {
      if (!std::exchange(is_installed_, true) && read_file_if_present(helper_) != helper_image())
        write_file_atomically(helper_, helper_image(), 0700, Durability::process_crash);
      return Process::spawn(loop, keeper_command(helper_, plan, describe_step(command, command.environment)));
    }
  } catch (const Error& error) {
    log_debug("keepers are forked: {}", error.what());
    helper_.clear();
  }
  const pid_t keeper = fork_keeper(plan);
  if (keeper < 0) throw_errno("start a process");
  return {loop, keeper};
}

}  // namespace harrier::executors
