#include "worker/steps/step_kinds.hpp"

#include "base/crypto/crypto.hpp"
#include "base/os/process.hpp"
#include "base/text/unicode.hpp"
#include "worker/job/job_containers.hpp"
#include "worker/steps/shell.hpp"
#include "worker/steps/step_process.hpp"

namespace harrier::worker {
namespace {

using executors::StepCommand;
using ProcessKind = StepRun::ProcessKind;

/// On the runner's PATH and what steps have added, not on the step's own.
std::optional<fs::path> find_shell(const JobState& job, const std::string& name) {
  if (contains(name, "/") && is_file(job.folders.workspace / name)) return job.folders.workspace / name;
  return find_program(name, job.search_path(job.runner_variable("PATH")));
}

Shell default_shell(const JobState& job) {
  return Shell::parse(find_shell(job, "bash") ? "bash -e {0}" : "sh");
}

/// Logs the `shell:` line, and ends the header.
fs::path announce_shell(const StepRun& run, const Shell& shell) {
  const std::optional<fs::path> program =
      run.is_in_job_container() ? fs::path(shell.program) : find_shell(run.job, shell.program);
  run.log.write(fmt::format("shell: {} {}", program.value_or(shell.program).string(), shell.argument_format));
  end_step_header(run);
  if (!program) throw Error("{}: command not found", shell.program);
  return *program;
}

void write_script_header(const StepRun& run, std::string_view script) {
  const std::string_view from_first_line = trim_left(script);
  run.log.write(fmt::format("##[group]Run {}", from_first_line.substr(0, from_first_line.find_first_of("\r\n"))));
  std::string lines = replace_all(script, "\r\n", "\n");
  lines.erase(lines.find_last_not_of('\n') + 1);
  for (const std::string_view line : split(lines, '\n')) run.log.write(fmt::format("\x1b[36;1m{}\x1b[0m", line));
}

/// The step's own setting, else the job's default, which does not reach into composite actions.
std::string script_setting(const StepRun& run, std::string_view input, std::string_view default_key) {
  const workflow::Value& own = run.inputs[input];
  const bool is_set = input == "shell" ? !own.string().empty() : !own.is_null();
  return is_set || run.parent != nullptr ? own.string() : value_or_empty(run.job.run_defaults, default_key);
}

Task<bool> run_and_report_exit_code(StepRun* run, StepCommand command) {
  const int exit_code = co_await run_step_process(run, std::move(command));
  if (exit_code != 0) run->log.error(fmt::format("Process completed with exit code {}.", exit_code));
  co_return exit_code == 0;
}

Task<Shell> shell_for_hook(JobState* job, fs::path script) {
  if (!is_file(script)) throw Error("The hook {} does not exist, or the job's user cannot reach it.", script.string());
  const std::string extension = to_lower(script.extension().string());
  if (extension == ".sh") co_return default_shell(*job);
  if (extension == ".ps1") co_return Shell::parse(find_shell(*job, "pwsh") ? "pwsh" : "powershell");
  if (extension != ".js")
    throw Error("The hook {} is of no known kind; its name must end in .sh, .ps1 or .js.", script.string());
  const int major = iequals(job->runner_variable("ACTIONS_RUNNER_FORCED_INTERNAL_NODE_VERSION"), "node20") ? 20 : 24;
  const NodeRuntime node = co_await job->node.find(major, &job->executor);
  Shell shell{node.program, "{0}"};
  co_return shell;
}

int choose_node_for(const StepRun& run, const workflow::NodeAction& action) {
  JobState& job = run.job;
  NodePolicy policy{.require_24 = job.message.flag("actions.runner.requirenode24"),
                    .default_to_24 = job.message.flag("actions.runner.usenode24bydefault"),
                    .runner_environment = job.runner_environment};
  for (const auto& [name, value] : run.env.object()) policy.step_environment[name] = value.string();
  const NodeChoice choice = choose_node(action.version, policy);
  if (!choice.warning.empty()) run.log.warning(choice.warning);
  if (run.parent == nullptr)
    run.log.describe(fmt::format("node{}", choice.major), run.log.report().action, run.log.report().ref);
  if (action.version == "node24") return choice.major;
  (choice.major == 24 ? job.actions_moved_to_node24 : job.actions_left_on_node20).insert(run.node->reference_text());
  if (choice.major == 24 && policy.default_to_24 && !policy.require_24) {
    run.log.write(
        "Node 20 is being deprecated, so this action runs on Node 24. To keep it on Node 20 for now, set "
        "ACTIONS_ALLOW_USE_UNSECURE_NODE_VERSION=true.");
  }
  return choice.major;
}

}  // namespace

Task<bool> run_script(StepRun* run) {
  const JobState& job = run->job;
  const std::string script = run->inputs["script"].string();
  const std::string shell_setting = script_setting(*run, "shell", "shell");
  const Shell shell = !shell_setting.empty()       ? Shell::parse(shell_setting)
                      : run->is_in_job_container() ? Shell::parse("sh")
                                                   : default_shell(job);
  if (run->parent == nullptr) run->log.describe("run", shell_setting.empty() ? "sh" : shell.program);
  write_script_header(*run, script);
  const fs::path program = announce_shell(*run, shell);
  const fs::path file = job.folders.temp / (make_uuid() + shell.extension());
  write_file(file, shell.wrap(script));
  const std::string folder = script_setting(*run, "workingDirectory", "working-directory");
  return run_and_report_exit_code(
      run, {.program = program,
            .arguments = shell.arguments(run->paths.to_container(file.string())),
            .environment = run->process_environment(ProcessKind::script),
            .directory = folder.empty() ? job.folders.workspace : job.folders.workspace / folder});
}

void write_action_header(const StepRun& run) {
  if (run.stage == Stage::post) return run.log.write("Post job cleanup.");
  run.log.write("##[group]Run " + run.node->reference_text());
  if (!run.inputs.object().empty()) run.log.write("with:");
  for (const auto& [name, value] : run.inputs.object()) {
    if (!value.string().empty()) run.log.write(fmt::format("  {}: {}", name, value.string()));
  }
  end_step_header(run);
}

workflow::StringPairs input_variables(const StepRun& run) {
  workflow::StringPairs variables;
  for (const auto& [name, value] : run.inputs.object())
    variables.emplace_back("INPUT_" + to_upper_unicode(replace_all(name, " ", "_")), value.string());
  return variables;
}

Task<bool> run_node_action(StepRun* run) {
  const workflow::NodeAction& action = *run->node->runs<workflow::NodeAction>();
  const int major = choose_node_for(*run, action);
  write_action_header(*run);
  const std::string& entry = run->stage == Stage::pre    ? action.pre
                             : run->stage == Stage::post ? action.post
                                                         : action.main;
  const fs::path script = run->node->action_folder / entry;
  if (!is_file(script)) throw Error("File not found: '{}'", script.string());
  Task<NodeRuntime> finding = run->is_in_job_container() ? run->job.containers->find_node(major)
                                                         : run->job.node.find(major, &run->job.executor);
  const NodeRuntime node = co_await std::move(finding);
  if (node.major != major) {
    run->log.warning(fmt::format("{} should run on Node {}, which this runner lacks; it runs on Node {} ({}).",
                                 run->node->reference_text(), major, node.major, node.program.string()));
  }
  StepCommand command{.program = node.program,
                      .environment = run->process_environment(ProcessKind::action, input_variables(*run)),
                      .directory = run->job.folders.workspace};
  command.environment.erase("NODE_ICU_DATA");
  // Debian 12's Node. GitHub's own packages use the global `crypto`, which came with Node 19.
  if (node.major == 18) command.arguments.emplace_back("--experimental-global-webcrypto");
  if (node.major == 24 && is_switched_on(value_or_empty(command.environment, "ACTIONS_RUNNER_DISABLE_NODE_MAGLEV"))) {
    command.arguments.emplace_back("--no-maglev");
  }
  command.arguments.push_back(run->paths.to_container(script.lexically_normal().string()));
  const int exit_code = co_await run_step_process(run, std::move(command));
  co_return exit_code == 0;
}

Task<bool> run_hook(StepRun* run, fs::path script) {
  JobState& job = run->job;
  run->log.write(fmt::format("A job {} hook has been configured by the self-hosted runner administrator",
                             run->stage == Stage::pre ? "started" : "completed"));
  const Shell shell = co_await shell_for_hook(&job, script);
  run->log.write(fmt::format("##[group]Run '{}'", script.string()));
  StepCommand command{.program = announce_shell(*run, shell),
                      .arguments = shell.arguments(fs::absolute(script)),
                      .environment = run->process_environment(ProcessKind::hook),
                      .directory = job.folders.workspace};
  const bool succeeded = co_await run_and_report_exit_code(run, std::move(command));
  co_return succeeded;
}

Task<int> run_container_hook(JobState* job, fs::path script, std::string input, executors::OutputSink* sink) {
  const Shell shell = co_await shell_for_hook(job, script);
  StepCommand command{.program = find_shell(*job, shell.program).value_or(shell.program),
                      .arguments = shell.arguments(fs::absolute(script)),
                      .environment = hook_environment(*job),
                      .directory = job->folders.workspace,
                      .input = std::move(input)};
  // What steps add to it are the container's folders.
  command.environment["PATH"] = job->runner_variable("PATH");
  const int exit_code = co_await job->executor.run(std::move(command), sink);
  co_return exit_code;
}

}  // namespace harrier::worker
