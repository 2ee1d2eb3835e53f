#include "worker/steps/host_scripts.hpp"

#include "base/os/process.hpp"
#include "worker/steps/step_run.hpp"

namespace harrier::worker {

std::optional<fs::path> HostScripts::find_shell(const std::string& name) const {
  if (name.find_first_of(platform().path_separators) != std::string::npos && is_file(folders_.workspace / name))
    return folders_.workspace / name;
  return find_program(name, environment_.search_path(environment_.host_variable("PATH")));
}

Shell HostScripts::default_shell() const {
  return platform().has_linux_kernel ? posix_shell() : powershell();
}

Shell HostScripts::posix_shell() const {
  return Shell::parse(find_shell("bash") ? "bash -e {0}" : "sh");
}

Shell HostScripts::powershell() const {
  return Shell::parse(find_shell("pwsh") ? "pwsh" : "powershell");
}

Task<Shell> HostScripts::shell_for_hook(fs::path script) {
  if (!is_file(script)) throw Error("The hook {} does not exist, or the job's user cannot reach it.", script.string());
  const std::string extension = to_lower(script.extension().string());
  if (extension == ".sh") co_return posix_shell();
  if (extension == ".ps1") co_return powershell();
  if (extension != ".js")
    throw Error("The hook {} is of no known kind; its name must end in .sh, .ps1 or .js.", script.string());
  const int major =
      iequals(environment_.host_variable("ACTIONS_RUNNER_FORCED_INTERNAL_NODE_VERSION"), "node20") ? 20 : 24;
  const NodeRuntime node = co_await node_.find(major, &host_);
  Shell shell{node.program.string(), "{0}"};
  co_return shell;
}

Task<int> HostScripts::run_with_input(fs::path script, std::string input, executors::OutputSink* sink) {
  folders_.mend();
  const Shell shell = co_await shell_for_hook(script);
  executors::StepCommand command{.program = find_shell(shell.program).value_or(shell.program),
                                 .environment = hook_environment(contexts_, environment_),
                                 .directory = folders_.workspace,
                                 .input = std::move(input)};
  shell.pass_script(absolute_path(script).string(), command);
  // What steps add to it are the container's folders.
  command.environment["PATH"] = environment_.host_variable("PATH");
  const int exit_code = co_await host_.run(std::move(command), sink);
  co_return exit_code;
}

}  // namespace harrier::worker
