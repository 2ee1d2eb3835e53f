#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "planner/invocation.hpp"
#include "workflow/scheduling.hpp"

// A run is a tree. Its root is a Leg with a Frame; a Frame has a Node for each job of its workflow; a Node has a Leg
// for each combination of its matrix; and a Leg is a job for a runner, or has the Frame of the workflow that it calls.
namespace harrier::planner {

struct Frame;
struct Node;

struct Leg {
  enum class State { waiting_for_slot, waiting_for_group, active, done };

  RunKey run = 0;
  JobKey key = 0;
  /// Null at the root.
  Node* node = nullptr;
  JobVariant variant;
  State state = State::waiting_for_slot;
  bool cancel_requested = false;

  /// The concurrency groups to hold, in order: a job's own, then that of the workflow it calls.
  std::vector<workflow::Concurrency> groups;
  std::size_t groups_entered = 0;

  /// One of these is set once it has a slot.
  std::shared_ptr<const PlannedJob> job;
  std::unique_ptr<Frame> frame;

  /// The leg whose frame this one's job is in; null at the root.
  Leg* caller() const;
};

struct Node {
  enum class State { waiting, active, done, left_out };

  Frame* frame = nullptr;
  const workflow::Job* job = nullptr;
  State state = State::waiting;
  std::vector<Node*> dependants;
  std::size_t unfinished_needs = 0;
  bool every_ancestor_succeeded = true;
  bool an_ancestor_failed = false;

  std::deque<Leg> legs;
  bool fail_fast = true;
  std::size_t free_slots = 0;
  std::size_t next_leg = 0;
  std::size_t unfinished_legs = 0;

  /// The worst of its legs so far.
  Conclusion conclusion = Conclusion::skipped;
  workflow::Object outputs;

  /// What its `strategy` may name: the frame's scope, and `needs`.
  workflow::Scope scope() const;
  /// Evaluates its `if` as things stand. Throws TemplateError.
  bool condition_holds() const;
  /// Why a job whose `if` is false does not run.
  std::string reason_for_skip() const;
  /// Per output, the last value that is not empty wins.
  void merge_outputs(const StringMap& more);
};

struct Frame {
  /// With a node for each job, of which those that `only_jobs` neither names nor needs are left out.
  /// Throws UsageError for an id that names no job.
  Frame(Leg& owning_leg, Invocation invoked, const std::vector<std::string>& only_jobs = {});
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  Leg* owner;
  Invocation invocation;
  std::deque<Node> nodes;
  std::size_t unfinished_nodes = 0;
  /// Empty until it is cancelled.
  std::string cancel_reason;
  bool cancelled_by_force = false;

  bool cancelled() const { return !cancel_reason.empty(); }
  Conclusion conclusion() const;
  /// The outputs of a called workflow that has finished. Throws TemplateError.
  StringMap outputs() const;
};

/// Failure is worse than cancellation, that than success, and that than a skip.
Conclusion worse_of(Conclusion left, Conclusion right);

}  // namespace harrier::planner
