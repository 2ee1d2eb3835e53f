#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "planner/workflow_source.hpp"

namespace harrier::workflow {
struct Workflow;
}

namespace harrier::planner {

/// A valid workflow with all that it calls.
struct LoadedWorkflow {
  WorkflowLocation location;
  std::string sha;
  std::shared_ptr<const workflow::Workflow> definition;
  /// By the calling job's id. Null for a workflow of another repository that is not at hand.
  std::map<std::string, std::shared_ptr<const LoadedWorkflow>> calls;

  /// `push`, or the first trigger if it has no `push`.
  std::string default_event() const;
  /// Its `name`, else its path: `github.workflow`.
  std::string display_name() const;
};

/// Parses and checks a workflow and all that it calls. `path` is the file's path from the repository's root.
/// Throws UsageError with one line for each problem: "FILE:LINE:COL: cause; fix".
std::shared_ptr<const LoadedWorkflow> load_workflow(std::string_view path, std::string_view bytes,
                                                    WorkflowSource& source);

}  // namespace harrier::planner
