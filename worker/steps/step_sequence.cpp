#include "worker/steps/step_sequence.hpp"

#include <algorithm>

#include "base/crypto/crypto.hpp"
#include "worker/actions/docker_action.hpp"

namespace harrier::worker {
namespace {

using workflow::Step;

std::string control_type_name(Step::Kind kind) {
  return kind == Step::Kind::wait ? "wait" : kind == Step::Kind::wait_all ? "wait-all" : "cancel";
}

/// Adds the first action that needs each image.
void find_docker_actions(const std::list<StepNode>& nodes, std::vector<const StepNode*>& found) {
  for (const StepNode& node : nodes) {
    const auto has_same_image = [&](const StepNode* other) { return image_step_name(*other) == image_step_name(node); };
    if (node.runs<workflow::DockerAction>() != nullptr && std::ranges::none_of(found, has_same_image))
      found.push_back(&node);
    find_docker_actions(node.children, found);
  }
}

protocol::StepReport runner_step(const std::string& name) {
  return {.name = name, .type = "runner", .action = replace_all(to_lower(name), " ", "_")};
}

/// The name of a step as far as it can be known before the job starts.
std::string early_name(const StepNode& node, const workflow::Scope& scope) {
  try {
    return workflow::step_display_name(node.step, scope).text;
  } catch (const Error&) {
    // It is tried again, with a warning, just before the step.
    return "run";
  }
}

/// A task, so that it fails its step and not the whole job.
Task<> refuse_containers() {
  throw Error("Container operations are only supported on Linux runners");
  co_return;
}

}  // namespace

StepSequence::StepSequence(const Loop& loop, const JobInputs* job, JobContexts* contexts,
                           const JobEnvironment* environment, JobSignals* signals, Timeline* timeline,
                           JobContainers* containers, StepOutput* output, StepRunner* runner)
    : job_(*job),
      contexts_(*contexts),
      environment_(*environment),
      timeline_(*timeline),
      containers_(*containers),
      output_(*output),
      runner_(*runner),
      tasks_(loop),
      background_(job->message, runner, signals, &tasks_) {
  runner_.on_post_registered(
      [this](StepNode* node) { register_post(node, "Post " + main_logs_.at(node)->report().name); });
}

Task<> StepSequence::prepare(ActionLoader* actions, StepLog* setup_log) {
  std::vector<StepNode*> nodes;
  for (const Step& step : job_.message.steps) nodes.push_back(&nodes_.emplace_back(step));
  setup_log->write("Prepare all required actions");
  co_await actions->load_remote(std::move(nodes), setup_log);
  list_steps();
  if (!entries_.empty()) timeline_.expect_step(entries_.front().log->report().id);
}

StepLog* StepSequence::add_log(protocol::StepReport report) {
  report.number = ++listed_count_;
  if (report.id.empty()) report.id = make_uuid();
  return timeline_.add_step(std::move(report));
}

void StepSequence::list_steps() {
  const link::JobSettings& settings = job_.assignment.settings;
  const workflow::Scope scope{.contexts = job_.message.contexts};
  if (!settings.started_hook.empty()) {
    entries_.push_back({nullptr, Stage::pre, add_log(runner_step("Set up runner"))});
  }
  list_container_steps();
  for (StepNode& node : nodes_) {
    if (node.has(Stage::pre))
      entries_.push_back({&node, Stage::pre, add_log({.name = "Pre " + early_name(node, scope)})});
  }
  std::vector<const Step*> unawaited;
  for (StepNode& node : nodes_) {
    list_main_step(node, scope);
    if (node.step.background) unawaited.push_back(&node.step);
    std::erase_if(unawaited, [&](const Step* step) { return covers(node.step, *step); });
  }
  if (!unawaited.empty()) {
    list_main_step(nodes_.emplace_back(Step{.kind = Step::Kind::wait_all,
                                            .context_name = "__implicit_wait_all",
                                            .display_name = workflow::Token::literal("Wait for all background steps")}),
                   scope);
  }
  if (!settings.completed_hook.empty()) register_post(nullptr, "Complete runner");
}

void StepSequence::list_container_steps() {
  std::vector<const StepNode*> actions;
  if (platform().has_linux_kernel && !containers_.uses_hooks()) find_docker_actions(nodes_, actions);
  std::ranges::stable_partition(actions,
                                [](const StepNode* action) { return image_step_name(*action).starts_with("Pull "); });
  for (auto first = actions.begin(); first != actions.end(); ++first) {
    const std::vector<const StepNode*> due(first, first == actions.begin() ? actions.end() : first + 1);
    entries_.push_back({nullptr, Stage::pre, add_log(runner_step(image_step_name(**first))),
                        [this, due](StepRun* run) { return provide_action_images(&containers_, &run->log, due); }});
  }
  if (!containers_.has_any()) return;
  entries_.push_back({nullptr, Stage::pre, add_log(runner_step("Initialize containers")),
                      std::bind_front(&StepSequence::start_containers, this)});
}

Task<> StepSequence::start_containers(StepRun* run) {
  if (!platform().has_linux_kernel) return refuse_containers();
  register_post(nullptr, "Stop containers");
  posts_.back().log->describe("runner", "stop_containers");
  posts_.back().work = [this](StepRun* stopping) {
    return containers_.stop(stopping, &output_, contexts_.is_to_be_held());
  };
  return containers_.start(run, &output_);
}

void StepSequence::list_main_step(StepNode& node, const workflow::Scope& scope) {
  const Step& step = node.step;
  protocol::StepReport report{.id = step.id, .background = step.background, .parallel_group = step.parallel_group};
  if (step.kind == Step::Kind::action) {
    report.name = early_name(node, scope);
  } else {
    report.control_type = control_type_name(step.kind);
    report.name = step.display_name.is_string() ? step.display_name.text() : report.control_type;
    for (const Entry& earlier : entries_) {
      if (!earlier.log->report().background || !covers(step, earlier.node->step)) continue;
      report.control_step_ids.push_back(replace_all(earlier.log->report().id, "-", ""));
    }
  }
  entries_.push_back({&node, Stage::main, main_logs_[&node] = add_log(std::move(report))});
}

void StepSequence::register_post(StepNode* node, std::string name) {
  // Counted down from twice the others, so that the last to be registered, which runs first, has the lowest number.
  const int number = 2 * listed_count_ - post_count_++;
  posts_.push_back(
      {node, Stage::post, timeline_.add_step({.id = make_uuid(), .number = number, .name = std::move(name)})});
}

Task<> StepSequence::run() {
  return tasks_.run(run_all());
}

Task<> StepSequence::run_all() {
  for (const Entry& entry : entries_) co_await run_entry(entry);
  const Conclusion of_background = co_await background_.finish();
  contexts_.add_result(of_background);
  for (; !posts_.empty(); posts_.pop_back()) co_await run_entry(posts_.back());
}

Task<> StepSequence::run_entry(Entry entry) {
  auto run = std::make_unique<StepRun>(&job_, &contexts_, &environment_, containers_.paths(), entry.node, entry.stage,
                                       entry.log);
  if (!run->is_background()) entry.log->start();
  if (entry.work) {
    run->ends_with_cancellation = entry.stage == Stage::pre;
    if (run->ends_with_cancellation && contexts_.status() != Conclusion::succeeded) {
      run->outcome = run->conclusion = Conclusion::skipped;
    } else {
      co_await runner_.run_own_step(run.get(), entry.work(run.get()));
    }
  } else if (entry.node == nullptr) {
    const link::JobSettings& settings = job_.assignment.settings;
    fs::path script = entry.stage == Stage::pre ? settings.started_hook : settings.completed_hook;
    co_await runner_.run_hook_step(run.get(), std::move(script));
  } else if (entry.node->step.kind != Step::Kind::action) {
    const Conclusion result = co_await background_.control(&entry.node->step, entry.log);
    run->outcome = run->conclusion = result;
  } else if (runner_.judge(*run) == Verdict::run) {
    if (run->is_background()) {
      background_.start(std::move(run));
      // It takes its inputs now, before later steps can change what they see.
      co_await yield_now();
      co_return;
    }
    co_await runner_.run_step(run.get());
  }
  runner_.publish(*run);
  warn_once_of_low_disk(*entry.log);
  entry.log->complete(run->conclusion);
  if (run->conclusion == Conclusion::failed) contexts_.add_result(Conclusion::failed);
}

void StepSequence::warn_once_of_low_disk(StepLog& log) {
  const auto least = parse_integer(job_.message.variable("system.runner.lowdiskspacethreshold"));
  const std::optional<std::uint64_t> bytes = least ? free_space(job_.folders.work) : std::nullopt;
  if (least && bytes && std::cmp_less(*bytes >> 20, *least) && !std::exchange(has_warned_of_disk_, true))
    log.warning(fmt::format("You are running out of disk space. Free space left: {} MB", *bytes >> 20));
}

}  // namespace harrier::worker
