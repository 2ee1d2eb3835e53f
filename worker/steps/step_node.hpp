#pragma once

#include <list>
#include <memory>
#include <optional>

#include "worker/job/job_contexts.hpp"
#include "workflow/action_manifest.hpp"

namespace harrier::worker {

enum class Stage { pre, main, post };

/// A step of the job or of a composite action, with what lasts from its pre to its post.
struct StepNode {
  explicit StepNode(workflow::Step given, StepNode* outer = nullptr) : step(std::move(given)), parent(outer) {}

  /// The action, if it is of this kind.
  template <typename Runs>
  const Runs* runs() const {
    return manifest ? std::get_if<Runs>(&manifest->runs) : nullptr;
  }

  /// As far as is known: a local action is read only when it runs.
  bool has(Stage stage) const;
  std::string condition(Stage stage) const;
  /// As `uses` spells it.
  std::string reference_text() const;

  workflow::Step step;
  StepNode* parent;
  std::shared_ptr<const workflow::ActionManifest> manifest;
  fs::path action_folder;
  std::list<StepNode> children;
  /// The `steps` of a composite action.
  StepsContext inner_steps;
  /// What GITHUB_STATE has saved.
  workflow::Object state;
  bool post_registered = false;
};

}  // namespace harrier::worker
