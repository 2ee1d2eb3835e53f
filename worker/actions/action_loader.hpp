#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "worker/actions/action_store.hpp"
#include "worker/log/timeline.hpp"
#include "worker/steps/step_node.hpp"

namespace harrier::worker {

/// Gives steps their actions: fetches repositories, reads manifests, and unfolds composite actions.
class ActionLoader {
 public:
  static constexpr int max_composite_depth = 9;
  static constexpr std::size_t max_inner_steps = 100'000;

  /// The pointers must outlive it.
  ActionLoader(const JobInputs* job, Masker* masker, const protocol::LaunchClient* launch, ActionStore store)
      : job_(*job), masker_(*masker), launch_(launch), store_(std::move(store)) {}

  /// Loads the remote actions of these steps, and of all steps within them. Local ones wait until they run.
  Task<> load_remote(std::vector<StepNode*> nodes, StepLog* log);
  /// Reads a local action from the workspace as it is now, and loads the remote actions within it.
  Task<> load_local(StepNode* node, StepLog* log);

 private:
  Task<> fetch(std::vector<workflow::ActionReference> references, StepLog* log);
  Task<> install(protocol::ResolvedAction action, fs::path destination, StepLog* log) const;
  /// Returns the steps within it.
  std::vector<StepNode*> attach(StepNode& node, const fs::path& folder, StepLog& log);

  const JobInputs& job_;
  Masker& masker_;
  const protocol::LaunchClient* launch_;
  ActionStore store_;
  /// The folders of the repositories that are in place.
  std::set<fs::path> installed_;
  /// Background steps may load at once; they take turns.
  Mutex fetching_;
  std::size_t inner_step_count_ = 0;
  std::map<fs::path, std::shared_ptr<const workflow::ActionManifest>> remote_manifests_;
};

}  // namespace harrier::worker
