#pragma once

#include <string>
#include <vector>

#include "planner/planner.hpp"
#include "workflow/value.hpp"

namespace harrier::planner {

/// A job as far as it can be known before anything runs.
struct ListedJob {
  /// Its id, after those of the jobs that call its workflow: "release/build".
  std::string id;
  std::string name;
  /// One that cannot be evaluated yet shows as it is written.
  std::vector<std::string> labels;
  std::string runner_group;
  bool labels_are_known = true;
  /// Ids of that form. One that calls a workflow stands for all jobs below it.
  std::vector<std::string> needs;
  /// Null if it has none, or if that is not known yet.
  workflow::Value matrix;
  /// Why this one entry may turn into several jobs; empty if it is final.
  std::string open_because;
};

/// Every job in file order, whatever its `if`. Required inputs may be missing.
/// Throws UsageError if the request does not fit the workflow, or if there are more jobs than a limit allows.
std::vector<ListedJob> list_jobs(const RunRequest& request);

}  // namespace harrier::planner
