#include "worker/steps/step_runner.hpp"

#include <algorithm>

#include "base/text/unicode.hpp"
#include "worker/steps/step_interruption.hpp"

namespace harrier::worker {
namespace {

using workflow::ActionReference;

constexpr double longest_timeout_minutes = 1e7;

int timeout_minutes_of(const StepRun& run) {
  if (run.node->step.timeout_minutes.is_null()) return 0;
  try {
    const double minutes = workflow::evaluate_number(run.node->step.timeout_minutes, run.scope());
    return minutes >= 1 ? static_cast<int>(std::min(minutes, longest_timeout_minutes)) : 0;
  } catch (const Error& error) {
    run.log.error("An error occurred when attempting to determine the step timeout.");
    run.log.error(error.what());
    return 0;
  }
}

Task<> record_outcome(StepRun* run, Task<bool> process) {
  const bool succeeded = co_await std::move(process);
  run->outcome = succeeded ? Conclusion::succeeded : Conclusion::failed;
}

Task<> run_process(StepRun* run, JobSignals* signals, Task<bool> process) {
  Task<bool> running = run_interruptibly(run, signals, record_outcome(run, std::move(process)));
  co_await std::move(running);
}

void evaluate_inputs(StepRun& run) {
  workflow::Object inputs;
  for (const auto& [name, value] : workflow::evaluate_string_map(run.node->step.inputs, run.input_scope()))
    inputs.set(name, value);
  if (run.node->manifest && run.node->step.reference.kind != ActionReference::Kind::docker) {
    const workflow::Scope scope = run.scope();
    workflow::Object undeclared = inputs;
    if (run.node->runs<workflow::DockerAction>() != nullptr) {
      for (const char* name : {"entrypoint", "args"}) undeclared.erase(name);
    }
    std::vector<std::string> declared;
    for (const workflow::ActionInput& input : run.node->manifest->inputs) {
      declared.push_back(input.name);
      undeclared.erase(input.name);
      if (inputs.find(input.name) == nullptr) {
        inputs.set(input.name, workflow::evaluate_string(input.default_value, scope));
      } else if (input.deprecation_message) {
        run.log.warning(
            fmt::format("Input '{}' has been deprecated with message: {}", input.name, *input.deprecation_message));
      }
    }
    std::vector<std::string> unexpected;
    for (const auto& [name, value] : undeclared) unexpected.push_back(name);
    if (!unexpected.empty()) {
      run.log.warning(fmt::format("Unexpected input(s) '{}', valid inputs are ['{}']", join(unexpected, "', '"),
                                  join(declared, "', '")));
    }
  }
  run.inputs = std::move(inputs);
}

/// What every stage of an action does before its inputs are evaluated.
void enter_action(StepRun& run, const std::function<void(StepNode*)>& on_post_registered) {
  StepNode& node = *run.node;
  const ActionReference& reference = node.step.reference;
  const auto* node_action = node.runs<workflow::NodeAction>();
  const bool is_local = reference.kind == ActionReference::Kind::local;
  if (is_local && node_action != nullptr && !node_action->pre.empty()) {
    run.log.warning(fmt::format("`pre` execution is not supported for local action from '{}'", reference.path));
  }
  if (run.stage != Stage::post && node.has(Stage::post)) {
    StepNode* outermost = &node;
    for (; outermost->parent != nullptr; outermost = outermost->parent) outermost->post_registered = true;
    if (!std::exchange(outermost->post_registered, true)) on_post_registered(outermost);
  }
  const bool is_remote = reference.kind == ActionReference::Kind::repository;
  run.github.set("action_repository", is_remote ? reference.name : "");
  run.github.set("action_ref", is_remote ? reference.ref : "");
  if (run.parent == nullptr && node.manifest) {
    const std::string text = reference.kind == ActionReference::Kind::docker ? reference.image : node.reference_text();
    run.log.describe(node_action != nullptr                            ? node_action->version
                     : node.runs<workflow::DockerAction>() == nullptr  ? "composite"
                     : reference.kind == ActionReference::Kind::docker ? "DockerHub"
                                                                       : "Dockerfile",
                     is_remote ? text.substr(0, text.rfind('@')) : text, reference.ref);
  }
}

/// The marks around a composite action's steps, by which GitHub's page folds them.
class CompositeMarks {
 public:
  explicit CompositeMarks(const StepRun* run) : run_(*run) {}

  void start(const Masker& masker) {
    if (!run_.job.message.flag("actions_runner_emit_composite_markers") &&
        !is_switched_on(run_.environment.host_variable("ACTIONS_RUNNER_EMIT_COMPOSITE_MARKERS")))
      return;
    for (const StepNode* node = run_.node; node != nullptr; node = node->parent)
      id_ = node->step.context_name + (id_.empty() ? "" : ".") + id_;
    std::string name = "run";
    try {
      name = workflow::step_display_name(run_.node->step, run_.scope()).text;
    } catch (const Error& error) {
      run_.log.debug(error.what());
    }
    constexpr std::size_t longest_name = 1000;
    run_.log.write(fmt::format("##[start-action display={};id={}]",
                               escape(utf16_prefix(masker.mask(name), longest_name)), escape(id_)));
  }

  void end() const {
    if (id_.empty()) return;
    run_.log.write(fmt::format("##[end-action id={};outcome={};conclusion={};duration_ms={}]", escape(id_),
                               status_name(run_.outcome), status_name(run_.conclusion),
                               run_.outcome == Conclusion::skipped ? 0 : elapsed_since(start_).count()));
  }

 private:
  static std::string escape(std::string_view text) {
    return replace_all(replace_all(replace_all(text, "%", "%25"), ";", "%3B"), "]", "%5D");
  }

  const StepRun& run_;
  std::string id_;
  SteadyClock::time_point start_ = SteadyClock::now();
};

/// False if that failed the step.
bool try_step_env(StepRun& run, const JobSignals& signals) {
  run.saw_cancellation = signals.cancelled;
  try {
    if (!signals.aborted) run.evaluate_env();
    return true;
  } catch (const Error& error) {
    run.log.error(error.what());
    run.outcome = run.conclusion = Conclusion::failed;
    return false;
  }
}

Verdict judge_condition(StepRun& run, const JobSignals& signals) {
  Verdict verdict = Verdict::bad_condition;
  try {
    const bool holds = !signals.aborted && run.condition_holds();
    run.log.debug(fmt::format("Evaluating: {}\nResult: {}", run.node->condition(run.stage), holds));
    if (holds) return Verdict::run;
    verdict = Verdict::skip;
  } catch (const Error& error) {
    run.log.error(error.what());
  }
  run.outcome = run.conclusion = verdict == Verdict::skip ? Conclusion::skipped : Conclusion::failed;
  return verdict;
}

std::vector<StepNode*> inner_steps_of(StepNode& node, Stage stage) {
  std::vector<StepNode*> steps;
  for (StepNode& child : node.children) {
    if (stage == Stage::post ? child.post_registered : child.has(stage)) steps.push_back(&child);
  }
  if (stage == Stage::post) std::reverse(steps.begin(), steps.end());
  return steps;
}

Task<> run_own_work(StepRun* run, JobSignals* signals, Task<> work) {
  co_await run_interruptibly(run, signals, std::move(work));
}

Task<> settle(StepRun* run, Task<> work, const std::optional<CommandFiles>* files) {
  try {
    co_await std::move(work);
  } catch (const std::exception& error) {
    if (is_cancellation(std::current_exception())) throw;
    run->log.error(error.what());
    run->outcome = Conclusion::failed;
  }
  if (*files) (*files)->read();
  if (run->command_failed) run->outcome = worse_of(run->outcome, Conclusion::failed);
  run->conclusion = run->outcome;
}

void name_step(const StepRun& run) {
  const workflow::Step& step = run.node->step;
  try {
    const std::string name = workflow::step_display_name(step, run.scope()).text;
    if (!name.empty()) run.log.rename(name);
  } catch (const Error& error) {
    run.log.warning(fmt::format("Encountered an error when evaluating display name {}. {}",
                                workflow::display_text(step.display_name), error.what()));
  }
}

}  // namespace

Task<> StepRunner::run_composite(StepRun* run) {
  write_action_header(*run);
  const std::vector<StepNode*> steps = inner_steps_of(*run->node, run->stage);
  for (StepNode* node : steps) {
    if (run->is_stopped() || signals_.aborted) {
      run->outcome = Conclusion::canceled;
      break;
    }
    StepRun inner(run, node);
    CompositeMarks marks(&inner);
    // The name may use the step's `env`, and what its condition logs belongs between the marks.
    const bool has_env = try_step_env(inner, signals_);
    marks.start(masker_);
    const Verdict verdict = has_env ? judge_condition(inner, signals_) : Verdict::bad_env;
    if (verdict == Verdict::run) co_await run_step(&inner);
    publish(inner);
    marks.end();
    run->outcome = worse_of(run->outcome, inner.conclusion);
    if (verdict == Verdict::bad_condition) break;
  }
  if (run->stage != Stage::main) co_return;
  // The outputs see what a step inside it would.
  StepRun inside(run, nullptr);
  inside.evaluate_env();
  for (const auto& [name, value] :
       workflow::evaluate_string_map(run->node->runs<workflow::CompositeAction>()->outputs, inside.scope())) {
    run->outputs.set(name, value);
  }
}

Task<> StepRunner::run_action(StepRun* run, std::optional<CommandFiles>* files) {
  StepNode& node = *run->node;
  if (node.step.reference.kind == ActionReference::Kind::local && run->stage == Stage::main) {
    const bool loaded = co_await run_interruptibly(run, &signals_, actions_.load_local(&node, &run->log));
    if (!loaded) co_return;
  }
  if (node.runs<workflow::PluginAction>() != nullptr) {
    throw Error("{} is code built into the official runner, which Harrier lacks; use a later version of the action.",
                node.reference_text());
  }
  enter_action(*run, on_post_registered_);
  contexts_.write_event_file();
  files->emplace(run, &subjects_);
  // The next step's `env` and `if` see these, as on the official runner.
  if (run->parent == nullptr && !run->is_background()) contexts_.carry_over_github(run->github);
  evaluate_inputs(*run);
  if (node.runs<workflow::CompositeAction>() != nullptr) {
    co_await run_composite(run);
  } else if (node.runs<workflow::DockerAction>() != nullptr) {
    co_await run_process(run, &signals_, processes_.run_docker_action(run));
  } else if (node.manifest) {
    co_await run_process(run, &signals_, processes_.run_node_action(run));
  } else {
    co_await run_process(run, &signals_, processes_.run_script(run));
  }
}

Task<> StepRunner::run_hook_process(StepRun* run, fs::path script, std::optional<CommandFiles>* files) {
  run->job.folders.mend();
  contexts_.write_event_file();
  files->emplace(run, &subjects_);
  co_await run_process(run, &signals_, processes_.run_hook(run, std::move(script)));
}

void StepRunner::apply_continue_on_error(StepRun& run) {
  if (run.outcome != Conclusion::failed || run.node->step.continue_on_error.is_null()) return;
  // The expression may ask for the step's own outputs.
  if (run.parent != nullptr || !run.is_background()) publish_effects(run);
  try {
    if (workflow::evaluate_boolean(run.node->step.continue_on_error, run.scope()))
      run.conclusion = Conclusion::succeeded;
  } catch (const Error& error) {
    run.log.error("The step failed and an error occurred when attempting to determine whether to continue on error.");
    run.log.error(error.what());
  }
}

Verdict StepRunner::judge(StepRun& run) const {
  if (!try_step_env(run, signals_)) return Verdict::bad_env;
  if (run.parent == nullptr && run.stage == Stage::main) name_step(run);
  return judge_condition(run, signals_);
}

Task<> StepRunner::run_step(StepRun* run) {
  if (run->parent == nullptr) run->timeout_minutes = timeout_minutes_of(*run);
  if (run->timeout_minutes > 0) run->deadline = SteadyClock::now() + std::chrono::minutes(run->timeout_minutes);
  std::optional<CommandFiles> files;
  co_await settle(run, run_action(run, &files), &files);
  apply_continue_on_error(*run);
}

Task<> StepRunner::run_hook_step(StepRun* run, fs::path script) {
  run->saw_cancellation = true;
  std::optional<CommandFiles> files;
  co_await settle(run, run_hook_process(run, std::move(script), &files), &files);
}

Task<> StepRunner::run_own_step(StepRun* run, Task<> work) {
  run->saw_cancellation = !run->ends_with_cancellation;
  const std::optional<CommandFiles> no_files;
  co_await settle(run, run_own_work(run, &signals_, std::move(work)), &no_files);
}

StepsContext& StepRunner::steps_around(const StepRun& run) const {
  return run.parent != nullptr ? run.parent->node->inner_steps : contexts_.steps();
}

void StepRunner::publish_effects(StepRun& run) {
  for (const auto& [name, value] : std::exchange(run.env_changes, {})) contexts_.set_env(name, value);
  environment_.add_to_path(std::exchange(run.path_changes, {}));
  if (run.node != nullptr && run.stage == Stage::main)
    steps_around(run).set_outputs(run.node->step.context_name, run.outputs);
}

void StepRunner::publish(StepRun& run) {
  publish_effects(run);
  if (run.node != nullptr && run.stage == Stage::main)
    steps_around(run).set_result(run.node->step.context_name, run.outcome, run.conclusion);
}

}  // namespace harrier::worker
