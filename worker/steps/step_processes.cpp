#include "worker/steps/step_processes.hpp"

#include "base/crypto/crypto.hpp"
#include "base/text/unicode.hpp"
#include "worker/actions/docker_action.hpp"

namespace harrier::worker {
namespace {

using executors::StepCommand;
using ProcessKind = StepRun::ProcessKind;

void write_script_header(const StepRun& run, std::string_view script) {
  const std::string_view from_first_line = trim_left(script);
  run.log.write(fmt::format("##[group]Run {}", from_first_line.substr(0, from_first_line.find_first_of("\r\n"))));
  std::string lines = replace_all(script, "\r\n", "\n");
  lines.erase(lines.find_last_not_of('\n') + 1);
  for (const std::string_view line : split(lines, '\n')) run.log.write(fmt::format("\x1b[36;1m{}\x1b[0m", line));
}

/// Many programs on Windows cut a longer variable short.
void warn_of_long_inputs(const StepRun& run) {
  constexpr std::size_t longest = 32'766;
  if (platform().has_linux_kernel) return;
  for (const auto& [name, value] : input_variables(run)) {
    if (const std::size_t length = fs::path(repair_utf8(value)).u16string().size(); length > longest) {
      run.log.warning(
          fmt::format("Environment variable '{}' exceeds the maximum supported length. Environment variable length: {} "
                      ", Maximum supported length: {}",
                      name, length, longest));
    }
  }
}

/// The step's own setting, else the job's default, which does not reach into composite actions.
std::string script_setting(const StepRun& run, std::string_view input, std::string_view default_key) {
  const workflow::Value& own = run.inputs[input];
  const bool is_set = input == "shell" ? !own.string().empty() : !own.is_null();
  return is_set || run.parent != nullptr ? own.string() : run.contexts.run_default(default_key);
}

}  // namespace

fs::path StepProcesses::announce_shell(const StepRun& run, const Shell& shell) const {
  const std::optional<fs::path> program =
      run.is_in_job_container() ? fs::path(shell.program) : scripts_.find_shell(shell.program);
  if (program) run.log.write(fmt::format("shell: {} {}", program->string(), shell.argument_format));
  end_step_header(run);
  if (!program) throw Error("{}: command not found", shell.program);
  shell.check();
  return *program;
}

Task<int> StepProcesses::run_command(StepRun* run, StepCommand command) {
  const bool in_container = run->is_in_job_container();
  executors::Executor& executor = executor_of(*run);
  command.directory = run->paths.to_container(command.directory.string());
  if (in_container) command.added_paths = run->environment.added_paths();
  Task<int> running =
      output_.follow(run, [&](executors::OutputSink* sink) { return executor.run(std::move(command), sink); });
  const int exit_code = co_await std::move(running);
  on_process_end_(run->log, exit_code, in_container);
  co_return exit_code;
}

Task<bool> StepProcesses::run_and_report_exit_code(StepRun* run, StepCommand command) {
  const int exit_code = co_await run_command(run, std::move(command));
  if (exit_code != 0) run->log.error(fmt::format("Process completed with exit code {}.", exit_code));
  co_return exit_code == 0;
}

int StepProcesses::choose_node_for(const StepRun& run, const workflow::NodeAction& action) {
  const JobInputs& job = run.job;
  NodePolicy policy{.require_24 = job.message.flag("actions.runner.requirenode24"),
                    .default_to_24 = job.message.flag("actions.runner.usenode24bydefault"),
                    .runner_environment = run.environment.host_variables()};
  for (const auto& [name, value] : run.env.object()) policy.step_environment[name] = value.string();
  const NodeChoice choice = choose_node(action.version, policy);
  if (!choice.warning.empty()) run.log.warning(choice.warning);
  if (run.parent == nullptr)
    run.log.describe(fmt::format("node{}", choice.major), run.log.report().action, run.log.report().ref);
  if (action.version == "node24") return choice.major;
  (choice.major == 24 ? actions_moved_to_node24_ : actions_left_on_node20_).insert(run.node->reference_text());
  if (choice.major == 24 && policy.default_to_24 && !policy.require_24) {
    run.log.write(
        "Node 20 is being deprecated, so this action runs on Node 24. To keep it on Node 20 for now, set "
        "ACTIONS_ALLOW_USE_UNSECURE_NODE_VERSION=true.");
  }
  return choice.major;
}

Task<bool> StepProcesses::run_script(StepRun* run) {
  const JobInputs& job = run->job;
  const std::string script = run->inputs["script"].string();
  const std::string shell_setting = script_setting(*run, "shell", "shell");
  const Shell shell = !shell_setting.empty()       ? Shell::parse(shell_setting)
                      : run->is_in_job_container() ? Shell::parse("sh")
                                                   : scripts_.default_shell();
  if (run->parent == nullptr)
    run->log.describe("run", shell_setting.empty() && shell.program == "bash" ? "sh" : shell.program);
  warm_.note_run_step();
  write_script_header(*run, script);
  const fs::path program = announce_shell(*run, shell);
  const fs::path file = job.folders.temp / (make_uuid() + shell.extension());
  write_file(file, shell.wrap(script));
  const std::string folder = script_setting(*run, "workingDirectory", "working-directory");
  StepCommand command{.program = program,
                      .environment = run->process_environment(ProcessKind::script),
                      .directory = folder.empty() ? job.folders.workspace : job.folders.workspace / folder};
  shell.pass_script(run->paths.to_container(file.string()), command);
  return run_and_report_exit_code(run, std::move(command));
}

Task<bool> StepProcesses::run_node_action(StepRun* run) {
  const workflow::NodeAction& action = *run->node->runs<workflow::NodeAction>();
  const int major = choose_node_for(*run, action);
  write_action_header(*run);
  const std::string& entry = run->stage == Stage::pre    ? action.pre
                             : run->stage == Stage::post ? action.post
                                                         : action.main;
  const fs::path script = run->node->action_folder / entry;
  if (!is_file(script)) throw Error("File not found: '{}'", script.string());
  Task<NodeRuntime> finding = run->is_in_job_container() ? containers_.find_node(major) : node_.find(major, &host_);
  const NodeRuntime node = co_await std::move(finding);
  if (node.major != major) {
    run->log.warning(fmt::format("{} should run on Node {}, which this runner lacks; it runs on Node {} ({}).",
                                 run->node->reference_text(), major, node.major, node.program.string()));
  }
  warn_of_long_inputs(*run);
  StepCommand command{.program = node.program,
                      .environment = run->process_environment(ProcessKind::action, input_variables(*run)),
                      .directory = run->job.folders.workspace};
  Variables(&command.environment).erase("NODE_ICU_DATA");
  // Debian 12's Node. GitHub's own packages use the global `crypto`, which came with Node 19.
  if (node.major == 18) command.arguments.emplace_back("--experimental-global-webcrypto");
  if (node.major == 24 && is_switched_on(value_or_empty(command.environment, "ACTIONS_RUNNER_DISABLE_NODE_MAGLEV"))) {
    command.arguments.emplace_back("--no-maglev");
  }
  command.arguments.push_back(run->paths.to_container(script.lexically_normal().string()));
  if (!run->is_in_job_container() || containers_.executor().relays_loopback())
    warm_.redirect_cache(*run, command.environment);
  const bool is_seeded = co_await warm_.checkout().begin(run, &executor_of(*run));
  const int exit_code = co_await run_command(run, std::move(command));
  if (is_seeded) co_await warm_.checkout().finish(run, &executor_of(*run));
  co_return exit_code == 0;
}

Task<bool> StepProcesses::run_docker_action(StepRun* run) {
  write_action_header(*run);
  if (!platform().has_linux_kernel) throw Error("Container action is only supported on Linux");
  const executors::ContainerSpec spec = prepare_docker_action(*run, containers_);
  Task<int> running = output_.follow(run, [this, run, &spec](executors::OutputSink* sink) {
    return containers_.executor().run_action(spec, report_to(run->log, sink));
  });
  const int exit_code = co_await std::move(running);
  on_process_end_(run->log, exit_code, true);
  co_return exit_code == 0;
}

Task<bool> StepProcesses::run_hook(StepRun* run, fs::path script) {
  const JobInputs& job = run->job;
  run->log.write(fmt::format("A job {} hook has been configured by the self-hosted runner administrator",
                             run->stage == Stage::pre ? "started" : "completed"));
  const Shell shell = co_await scripts_.shell_for_hook(script);
  run->log.write(fmt::format("##[group]Run '{}'", script.string()));
  StepCommand command{.program = announce_shell(*run, shell),
                      .environment = run->process_environment(ProcessKind::hook),
                      .directory = job.folders.workspace};
  shell.pass_script(absolute_path(script).string(), command);
  const bool succeeded = co_await run_and_report_exit_code(run, std::move(command));
  co_return succeeded;
}

void StepProcesses::warn_of_node20(const protocol::JobMessage& message, StepLog& log) const {
  constexpr std::string_view more =
      "For more information see: "
      "https://github.blog/changelog/2025-09-19-deprecation-of-node-20-on-github-actions-runners/";
  const auto listed = [](const auto& names) { return join(std::vector(names.begin(), names.end()), ", "); };
  const auto date = [&message](std::string_view variable, const char* usual) {
    const std::string given = message.variable(variable);
    return given.empty() ? usual : given;
  };
  if (!actions_left_on_node20_.empty() && message.flag("actions.runner.warnonnode20")) {
    log.warning(fmt::format(
        "Node.js 20 actions are deprecated. These ran on Node.js 20, so look for newer versions: {}. Node.js 24 is the "
        "default from {}, and Node.js 20 is removed on {}. FORCE_JAVASCRIPT_ACTIONS_TO_NODE24=true opts in before "
        "then, and ACTIONS_ALLOW_USE_UNSECURE_NODE_VERSION=true opts out in between. {}",
        listed(actions_left_on_node20_), date("actions_runner_node24_default_date", "June 16th, 2026"),
        date("actions_runner_node20_removal_date", "September 23rd, 2026"), more));
  }
  if (!actions_moved_to_node24_.empty()) {
    log.warning(fmt::format(
        "Node.js 20 is deprecated. The following actions target Node.js 20 but are being forced to run on Node.js 24: "
        "{}. {}",
        listed(actions_moved_to_node24_), more));
  }
}

}  // namespace harrier::worker
