#include "worker/steps/step_node.hpp"

#include <algorithm>

namespace harrier::worker {

using workflow::ActionReference;

bool StepNode::has(Stage stage) const {
  if (stage == Stage::main) return true;
  if (stage == Stage::pre && step.reference.kind == ActionReference::Kind::local) return false;
  if (const auto* action = runs<workflow::NodeAction>())
    return !(stage == Stage::pre ? action->pre : action->post).empty();
  if (const auto* action = runs<workflow::DockerAction>())
    return !(stage == Stage::pre ? action->pre_entrypoint : action->post_entrypoint).empty();
  return std::any_of(children.begin(), children.end(), [stage](const StepNode& child) { return child.has(stage); });
}

std::string StepNode::condition(Stage stage) const {
  if (stage == Stage::main) return step.condition;
  if (const auto* action = runs<workflow::NodeAction>()) return stage == Stage::pre ? action->pre_if : action->post_if;
  if (const auto* action = runs<workflow::DockerAction>())
    return stage == Stage::pre ? action->pre_if : action->post_if;
  return "always()";
}

std::string StepNode::reference_text() const {
  const ActionReference& reference = step.reference;
  if (reference.kind == ActionReference::Kind::docker) return "docker://" + reference.image;
  if (reference.kind != ActionReference::Kind::repository) return reference.path;
  return fmt::format("{}{}{}@{}", reference.name, reference.path.empty() ? "" : "/", reference.path, reference.ref);
}

}  // namespace harrier::worker
