#include "planner/run_graph.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text/unicode.hpp"

namespace harrier::planner {
namespace {

using workflow::Object;
using workflow::Value;

Value result_of(const Node& node) {
  return Object{{"result", conclusion_name(node.conclusion)}, {"outputs", node.outputs}};
}

std::vector<bool> select_jobs(const LoadedWorkflow& loaded, const std::vector<std::string>& ids) {
  const std::vector<workflow::Job>& jobs = loaded.definition->jobs;
  std::vector<bool> selected(jobs.size(), ids.empty());
  std::vector<std::size_t> to_select;
  for (const std::string& id : ids) {
    const auto found = std::ranges::find_if(jobs, [&](const workflow::Job& job) { return iequals(job.id, id); });
    if (found == jobs.end()) {
      std::vector<std::string> known;
      for (const workflow::Job& job : jobs) known.push_back(job.id);
      throw UsageError("{} has no job '{}'; its jobs are: {}", loaded.location.name(), without_control_characters(id),
                       join(known, ", "));
    }
    to_select.push_back(static_cast<std::size_t>(found - jobs.begin()));
  }
  while (!to_select.empty()) {
    const std::size_t index = to_select.back();
    to_select.pop_back();
    if (selected[index]) continue;
    selected[index] = true;
    to_select.insert(to_select.end(), jobs[index].needs.begin(), jobs[index].needs.end());
  }
  return selected;
}

}  // namespace

Leg* Leg::caller() const {
  return node != nullptr ? node->frame->owner : nullptr;
}

workflow::Scope Node::scope() const {
  Object needs;
  for (const std::size_t index : job->needs) needs.set(frame->nodes[index].job->id, result_of(frame->nodes[index]));
  workflow::Scope result = frame->invocation.scope();
  result.contexts["needs"] = std::move(needs);
  return result;
}

bool Node::condition_holds() const {
  workflow::Scope names = scope();
  const Value needs = names.contexts["needs"];
  const auto ended_in = [&needs](std::string_view conclusion) {
    return [&needs, conclusion](const Value& id) { return needs[id.to_string()]["result"].string() == conclusion; };
  };
  using Ids = std::span<const Value>;
  const auto success = [&](Ids ids) -> Value {
    if (frame->cancelled()) return false;
    return ids.empty() ? every_ancestor_succeeded : std::ranges::all_of(ids, ended_in("success"));
  };
  const auto failure = [&](Ids ids) -> Value {
    return ids.empty() ? an_ancestor_failed : std::ranges::any_of(ids, ended_in("failure"));
  };
  names.functions = {{"success", {0, workflow::max_function_arguments, success}},
                     {"failure", {0, workflow::max_function_arguments, failure}},
                     {"cancelled", {0, 0, [&](Ids) { return Value(frame->cancelled()); }}},
                     {"always", {0, 0, [](Ids) { return Value(true); }}}};
  return evaluate(job->condition, names).truthy();
}

std::string Node::reason_for_skip() const {
  const std::string& condition = job->condition.text();
  if (every_ancestor_succeeded || !condition.starts_with("success()")) return "its condition is false: " + condition;
  for (const std::size_t index : job->needs) {
    const Node& need = frame->nodes[index];
    if (need.conclusion == Conclusion::success) continue;
    return fmt::format("it needs '{}', whose result is {}", need.job->id, conclusion_name(need.conclusion));
  }
  return "a job that it needs indirectly did not succeed";
}

void Node::merge_outputs(const StringMap& more) {
  for (const auto& [name, value] : more) {
    if (!value.empty() || outputs.find(name) == nullptr) outputs.set(name, value);
  }
}

Frame::Frame(Leg& owning_leg, Invocation invoked, const std::vector<std::string>& only_jobs)
    : owner(&owning_leg), invocation(std::move(invoked)), nodes(invocation.definition().jobs.size()) {
  const std::vector<bool> selected = select_jobs(*invocation.workflow, only_jobs);
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    Node& node = nodes[index];
    node.frame = this;
    node.job = &invocation.definition().jobs[index];
    if (!selected[index]) {
      node.state = Node::State::left_out;
      continue;
    }
    ++unfinished_nodes;
    node.unfinished_needs = node.job->needs.size();
    for (const std::size_t need : node.job->needs) nodes[need].dependants.push_back(&node);
  }
}

Conclusion Frame::conclusion() const {
  if (cancelled()) return Conclusion::cancelled;
  Conclusion worst = Conclusion::skipped;
  for (const Node& node : nodes) worst = worse_of(worst, node.conclusion);
  return worst;
}

StringMap Frame::outputs() const {
  Object jobs;
  for (const Node& node : nodes) jobs.set(node.job->id, result_of(node));
  workflow::Scope scope = invocation.scope();
  scope.contexts["jobs"] = std::move(jobs);
  const workflow::StringPairs pairs = evaluate_string_map(invocation.definition().triggers.call_outputs, scope);
  return {pairs.begin(), pairs.end()};
}

Conclusion worse_of(Conclusion left, Conclusion right) {
  for (const Conclusion conclusion : {Conclusion::failure, Conclusion::cancelled, Conclusion::success}) {
    if (left == conclusion || right == conclusion) return conclusion;
  }
  return Conclusion::skipped;
}

}  // namespace harrier::planner
