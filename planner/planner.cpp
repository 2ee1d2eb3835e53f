#include "planner/planner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/text/unicode.hpp"
#include "planner/concurrency_groups.hpp"
#include "planner/run_graph.hpp"
#include "workflow/problems.hpp"

namespace harrier::planner {
namespace {

using workflow::Job;
using workflow::TemplateError;

struct Run {
  Leg root;
  /// Concurrency groups belong to a repository.
  std::string repository;
  std::size_t legs = 0;
};

void require_at_hand(const LoadedWorkflow& caller, const Job& job, std::set<const LoadedWorkflow*>& checked) {
  if (!job.call) return;
  const LoadedWorkflow* callee = caller.calls.at(job.id).get();
  if (callee == nullptr) {
    workflow::throw_problem(job.call->uses.position(),
                            fmt::format("The workflow {} is not at hand", job.call->uses.text()),
                            fmt::format("put that repository in DIR/{} and add --actions DIR", job.call->repository));
  }
  if (!checked.insert(callee).second) return;
  for (const Job& nested : callee->definition->jobs) require_at_hand(*callee, nested, checked);
}

void add_group(Leg& leg, const workflow::Token& concurrency, const workflow::Scope& scope) {
  if (auto group = evaluate_concurrency(concurrency, scope)) leg.groups.push_back(std::move(*group));
}

/// Evaluates what a leg needs to start. Throws TemplateError.
void prepare(Leg& leg) {
  const Invocation& invocation = leg.node->frame->invocation;
  const Job& job = *leg.node->job;
  add_group(leg, job.concurrency, leg.variant.scope);
  if (!job.call) {
    leg.job = std::make_shared<const PlannedJob>(plan_job(invocation, job, leg.variant));
    return;
  }
  Invocation callee = invoke_from_job(invocation, job, leg.variant, evaluate_input);
  callee.secrets = secrets_for_call(invocation, job, leg.variant);
  add_group(leg, callee.definition().concurrency, callee.scope());
  leg.frame = std::make_unique<Frame>(leg, std::move(callee));
}

}  // namespace

/// Whatever starts something goes through later(), so the stack stays shallow however long a chain of needs is, and
/// each such step first checks that what it was to start has not been cancelled meanwhile.
struct Planner::State {
  std::vector<PlannerAction> actions;

  SubmittedRun submit(const RunRequest& request) {
    auto run = std::make_unique<Run>();
    Leg& root = run->root;
    root.frame = std::make_unique<Frame>(root, invoke_from_event(request, MissingInputs::refuse), request.only_jobs);
    const Invocation& invocation = root.frame->invocation;
    std::set<const LoadedWorkflow*> checked;
    for (const Node& node : root.frame->nodes) {
      if (node.state != Node::State::left_out) require_at_hand(*invocation.workflow, *node.job, checked);
    }
    add_group(root, invocation.definition().concurrency, invocation.scope());
    const std::string name(trim(evaluate_string(invocation.definition().run_name, invocation.scope())));

    root.run = ++last_run_;
    root.key = ++last_key_;
    root.variant.display_name = name.empty() ? invocation.workflow->display_name() : name;
    root.state = Leg::State::waiting_for_group;
    run->repository = invocation.github["repository"].string();
    SubmittedRun submitted{root.run, root.variant.display_name, invocation.github["event_name"].string()};
    open_legs_[root.key] = &root;
    runs_[root.run] = std::move(run);
    pass_groups(root);
    settle();
    return submitted;
  }

  void job_finished(JobKey key, Conclusion conclusion, const StringMap& outputs) {
    const auto found = open_legs_.find(key);
    if (found == open_legs_.end()) return;
    Leg& leg = *found->second;
    if (!leg.job || leg.state != Leg::State::active) return;
    leg.node->merge_outputs(outputs);
    finish(leg, conclusion == Conclusion::failure && leg.job->continue_on_error ? Conclusion::success : conclusion);
    settle();
  }

  void cancel_run(RunKey key, bool force) {
    const auto found = runs_.find(key);
    if (found == runs_.end()) return;
    cancel(found->second->root, "the run was cancelled", force);
    settle();
  }

 private:
  void later(std::function<void()> step) { steps_.push_back(std::move(step)); }

  void settle() {
    while (!steps_.empty()) {
      const std::function<void()> step = std::move(steps_.front());
      steps_.pop_front();
      step();
    }
    for (const RunKey key : std::exchange(finished_runs_, {})) runs_.erase(key);
  }

  /// For a job whose needs have all finished.
  void decide(Node& node) {
    const Frame& frame = *node.frame;
    try {
      if (!frame.cancelled_by_force && node.condition_holds()) return expand(node);
      if (frame.cancelled()) return finish_unexpanded(node, Conclusion::cancelled, frame.cancel_reason);
      finish_unexpanded(node, Conclusion::skipped, node.reason_for_skip());
    } catch (const TemplateError& error) {
      finish_unexpanded(node, Conclusion::failure, error.command_line_text());
    }
  }

  /// Throws TemplateError before it changes anything.
  void expand(Node& node) {
    const Invocation& invocation = node.frame->invocation;
    const workflow::Scope scope = node.scope();
    const workflow::Strategy strategy = evaluate_strategy(node.job->strategy, scope);
    std::vector<JobVariant> variants;
    for (std::size_t index = 0; index < strategy.combinations.size(); ++index) {
      variants.push_back(variant_of(invocation, *node.job, scope, strategy, index));
      name_variant(variants.back(), invocation, *node.job);
    }
    Run& run = *runs_.at(node.frame->owner->run);
    if (run.legs + variants.size() > max_jobs_per_run) {
      workflow::throw_problem(node.job->position, fmt::format("The run has more than {} jobs", max_jobs_per_run),
                              "split it");
    }
    run.legs += variants.size();
    for (JobVariant& variant : variants) {
      node.legs.push_back({.run = run.root.run, .key = ++last_key_, .node = &node, .variant = std::move(variant)});
      open_legs_[last_key_] = &node.legs.back();
    }
    node.state = Node::State::active;
    node.fail_fast = strategy.fail_fast;
    node.free_slots = strategy.max_parallel;
    node.unfinished_legs = node.legs.size();
    fill_slots(node);
  }

  void fill_slots(Node& node) {
    while (node.free_slots > 0 && node.next_leg < node.legs.size()) {
      Leg& leg = node.legs[node.next_leg++];
      if (leg.state != Leg::State::waiting_for_slot) continue;
      --node.free_slots;
      leg.state = Leg::State::waiting_for_group;
      try {
        prepare(leg);
      } catch (const TemplateError& error) {
        finish_unstarted(leg, Conclusion::failure, error.command_line_text());
      }
      pass_groups(leg);
    }
  }

  std::string group_key(const Leg& leg, std::size_t index) const {
    return to_upper_unicode(fmt::format("{} {}", runs_.at(leg.run)->repository, leg.groups[index].group));
  }

  /// Enters the leg's next concurrency groups, and starts it if it then holds them all.
  void pass_groups(Leg& leg) {
    while (leg.state == Leg::State::waiting_for_group) {
      if (leg.groups_entered == leg.groups.size()) return start(leg);
      if (!enter_next_group(leg)) return;
    }
  }

  /// Whether it holds the group at once.
  bool enter_next_group(Leg& leg) {
    const workflow::Concurrency& group = leg.groups[leg.groups_entered];
    const std::string key = group_key(leg, leg.groups_entered);
    const std::string shown = without_control_characters(group.group);
    const std::optional<JobKey> holder = groups_.holder(key);
    for (const Leg* enclosing = &leg; enclosing != nullptr; enclosing = enclosing->caller()) {
      if (holder != enclosing->key) continue;
      finish_unstarted(leg, Conclusion::failure,
                       fmt::format("deadlock: the concurrency group '{}' is held by a workflow or job that waits for "
                                   "this one; give one of the two another group",
                                   shown));
      return false;
    }
    const ConcurrencyGroups::Entry entry = groups_.enter(key, leg.key, group.queues);
    if (entry.admission == ConcurrencyGroups::Admission::queue_is_full) {
      finish_unstarted(
          leg, Conclusion::cancelled,
          fmt::format("{} others already wait for the concurrency group '{}'", ConcurrencyGroups::max_waiting, shown));
      return false;
    }
    ++leg.groups_entered;
    if (entry.admission == ConcurrencyGroups::Admission::holds) return true;

    actions.emplace_back(Waiting{leg.run, fmt::format("{} waits for the concurrency group '{}'",
                                                      without_control_characters(leg.variant.display_name), shown)});
    std::vector<JobKey> overtaken = entry.displaced;
    if (group.cancel_in_progress) overtaken.push_back(*holder);
    for (const JobKey other : overtaken) {
      const auto found = open_legs_.find(other);
      if (found == open_legs_.end()) continue;
      cancel(*found->second, fmt::format("a newer request for the concurrency group '{}' took its place", shown),
             false);
    }
    return false;
  }

  void start(Leg& leg) {
    leg.state = Leg::State::active;
    if (leg.job) {
      actions.emplace_back(StartJob{leg.run, leg.key, leg.job});
      return;
    }
    for (Node& node : leg.frame->nodes) {
      if (node.state == Node::State::waiting && node.unfinished_needs == 0) later([this, &node] { decide(node); });
    }
  }

  void cancel(Leg& leg, const std::string& reason, bool force) {
    if (leg.state == Leg::State::done) return;
    if (leg.state != Leg::State::active) return finish_unstarted(leg, Conclusion::cancelled, reason);
    if (leg.frame) return cancel_frame(*leg.frame, reason, force);
    if (!std::exchange(leg.cancel_requested, true)) actions.emplace_back(CancelJob{leg.run, leg.key, reason});
  }

  void cancel_frame(Frame& frame, const std::string& reason, bool force) {
    frame.cancel_reason = reason;
    frame.cancelled_by_force |= force;
    for (Node& node : frame.nodes) {
      if (node.state != Node::State::active || (!force && is_spared(node))) continue;
      for (Leg& leg : node.legs) cancel(leg, reason, force);
    }
  }

  static bool is_spared(const Node& node) {
    try {
      return node.condition_holds();
    } catch (const TemplateError&) {
      return false;
    }
  }

  void report_not_run(const Node& node, Conclusion conclusion, std::string reason) {
    actions.emplace_back(JobNotRun{node.frame->owner->run, ++last_key_, node.job->id,
                                   unexpanded_name(node.frame->invocation, *node.job, node.scope()), conclusion,
                                   std::move(reason)});
  }

  void finish_unexpanded(Node& node, Conclusion conclusion, std::string reason) {
    report_not_run(node, conclusion, std::move(reason));
    node.conclusion = conclusion;
    finish_node(node);
  }

  void finish_unstarted(Leg& leg, Conclusion conclusion, const std::string& reason) {
    if (leg.node != nullptr) {
      actions.emplace_back(
          JobNotRun{leg.run, leg.key, leg.node->job->id, leg.variant.display_name, conclusion, reason});
    } else {
      for (const Node& node : leg.frame->nodes) {
        if (node.state != Node::State::left_out) report_not_run(node, conclusion, reason);
      }
    }
    finish(leg, conclusion);
  }

  void finish(Leg& leg, Conclusion conclusion) {
    const bool had_slot = std::exchange(leg.state, Leg::State::done) != Leg::State::waiting_for_slot;
    open_legs_.erase(leg.key);
    leg.job.reset();
    for (std::size_t index = 0; index < leg.groups_entered; ++index) {
      const std::optional<JobKey> next = groups_.leave(group_key(leg, index), leg.key);
      if (next) later([this, &admitted = *open_legs_.at(*next)] { pass_groups(admitted); });
    }
    if (leg.node == nullptr) {
      actions.emplace_back(RunFinished{leg.run, conclusion == Conclusion::skipped ? Conclusion::success : conclusion});
      finished_runs_.push_back(leg.run);
      return;
    }
    Node& node = *leg.node;
    node.conclusion = worse_of(node.conclusion, conclusion);
    if (--node.unfinished_legs == 0) return finish_node(node);
    if (had_slot) ++node.free_slots;
    if (conclusion == Conclusion::failure && node.fail_fast) {
      const std::string reason = fmt::format("'{}' failed, and the matrix has fail-fast", leg.variant.display_name);
      for (Leg& sibling : node.legs) cancel(sibling, reason, false);
    }
    later([this, &node] { fill_slots(node); });
  }

  void finish_node(Node& node) {
    node.state = Node::State::done;
    for (Node* dependant : node.dependants) {
      dependant->every_ancestor_succeeded &= node.every_ancestor_succeeded && node.conclusion == Conclusion::success;
      dependant->an_ancestor_failed |= node.an_ancestor_failed || node.conclusion == Conclusion::failure;
      if (--dependant->unfinished_needs == 0) later([this, dependant] { decide(*dependant); });
    }
    if (--node.frame->unfinished_nodes == 0) later([this, &frame = *node.frame] { finish_frame(frame); });
  }

  void finish_frame(const Frame& frame) {
    Leg& leg = *frame.owner;
    try {
      if (leg.node != nullptr) leg.node->merge_outputs(frame.outputs());
    } catch (const TemplateError& error) {
      return finish_unstarted(leg, Conclusion::failure, error.command_line_text());
    }
    finish(leg, frame.conclusion());
  }

  std::map<RunKey, std::unique_ptr<Run>> runs_;
  /// Every leg that is not done.
  std::map<JobKey, Leg*> open_legs_;
  ConcurrencyGroups groups_;
  std::deque<std::function<void()>> steps_;
  /// Kept until no step can point into them.
  std::vector<RunKey> finished_runs_;
  RunKey last_run_ = 0;
  JobKey last_key_ = 0;
};

Planner::Planner() : state_(std::make_unique<State>()) {}
Planner::~Planner() = default;

SubmittedRun Planner::submit(RunRequest request) {
  try {
    return state_->submit(request);
  } catch (const TemplateError& error) {
    throw UsageError(error.command_line_text());
  }
}

void Planner::job_finished(JobKey key, Conclusion conclusion, const StringMap& outputs) {
  state_->job_finished(key, conclusion, outputs);
}

void Planner::cancel_run(RunKey run, bool force) {
  state_->cancel_run(run, force);
}

std::vector<PlannerAction> Planner::take_actions() {
  return std::exchange(state_->actions, {});
}

}  // namespace harrier::planner
