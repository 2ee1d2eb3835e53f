#include "executors/linux/process/host_executor.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "executors/host.hpp"
#include "executors/linux/process/keeper_launcher.hpp"
#include "executors/linux/process/process_table.hpp"

namespace harrier::executors {
namespace {

class HostExecutor final : public Executor {
 public:
  HostExecutor(const Loop& loop, HostOptions options)
      : loop_(loop), options_(std::move(options)), launcher_(options_.helper_folder), trees_(loop, options_.graces) {}

  Task<int> run(StepCommand command, OutputSink* sink) override {
    Task<int> following = trees_.follow(start(command, sink), &command);
    const int exit_code = co_await std::move(following);
    co_return exit_code;
  }

  Task<std::vector<std::string>> end_job() override {
    std::vector<std::string> lines;
    for (const std::shared_ptr<ProcessTree>& tree : trees_.living()) end_tree(*tree, lines);
    co_await trees_.wait_for_all();
    for (const std::shared_ptr<ProcessTree>& tree : trees_.living()) {
      for (const ProcessEntry& process : descendants_of(tree->keeper->pid()))
        lines.push_back(fmt::format("##[warning]Process {} ({}) cannot be killed, and outlives this job.", process.pid,
                                    process.name));
    }
    co_return lines;
  }

 private:
  std::shared_ptr<ProcessTree> start(const StepCommand& command, OutputSink* sink) {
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

    StepPlumbing plumbing(command.input);
    const KeeperPlan plan{.program = command.program.c_str(),
                          .arguments = arguments.get(),
                          .environment = environment.get(),
                          .directory = command.directory.c_str(),
                          .input = plumbing.input.get(),
                          .output = plumbing.out.write_end.get(),
                          .errors = plumbing.err.write_end.get(),
                          .socket = plumbing.keepers_end.get(),
                          .oom_score = oom_score.c_str(),
                          .change_user = options_.user.has_value(),
                          .uid = user.uid,
                          .gid = user.gid,
                          .groups = user.groups.data(),
                          .group_count = user.groups.size(),
                          .cgroup = membership.cgroup != nullptr ? membership.cgroup->v2.get() : -1,
                          .v1_task_files = v1_task_files.data(),
                          .v1_cgroup_count = static_cast<int>(v1_task_files.size())};
    Process keeper = launcher_.start(loop_, plan, command);
    return std::make_shared<ProcessTree>(loop_, std::move(keeper), std::move(plumbing), sink);
  }

  bool is_spared(pid_t pid) const {
    if (!options_.spare_unless_tracked_as) return false;
    return std::ranges::any_of(environment_of(pid), [this](const std::string& variable) {
      const auto pair = split_once(variable, "=");
      return pair && pair->first == "RUNNER_TRACKING_ID" && pair->second != *options_.spare_unless_tracked_as;
    });
  }

  void end_tree(const ProcessTree& tree, std::vector<std::string>& lines) const {
    std::vector<ProcessEntry> doomed = descendants_of(tree.keeper->pid());
    const bool spares_some =
        std::erase_if(doomed, [this](const ProcessEntry& process) { return is_spared(process.pid); }) != 0;
    for (const ProcessEntry& process : doomed) {
      lines.push_back(fmt::format("Terminate orphan process: pid ({}) ({})", process.pid, process.name));
      if (spares_some) ::kill(process.pid, SIGKILL);
    }
    if (spares_some) {
      tree.keeper->signal(SIGKILL);
    } else {
      tree.kill_all();
    }
  }

  Loop loop_;
  HostOptions options_;
  KeeperLauncher launcher_;
  ProcessTrees trees_;
};

}  // namespace

std::unique_ptr<Executor> make_host_executor(const Loop& loop, HostOptions options) {
  return std::make_unique<HostExecutor>(loop, std::move(options));
}

std::unique_ptr<Executor> make_host_executor(const Loop& loop, std::optional<User> user) {
  return make_host_executor(loop, HostOptions{.user = std::move(user)});
}

}  // namespace harrier::executors
