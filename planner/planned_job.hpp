#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text/text.hpp"
#include "workflow/step.hpp"
#include "workflow/template.hpp"
#include "workflow/value.hpp"

namespace harrier::planner {

/// Both count from 1, and are unique within one Planner.
using RunKey = std::uint64_t;
using JobKey = std::uint64_t;

enum class Conclusion { success, failure, cancelled, skipped };
/// "success", "failure", "cancelled" or "skipped".
std::string_view conclusion_name(Conclusion conclusion);

struct DeploymentEnvironment {
  std::string name;
  /// For the runner to evaluate; may be null.
  workflow::Token url;
};

/// One job for one runner: all that the workflow contributes to a job message.
struct PlannedJob {
  /// The id in its own file: `github.job`.
  std::string id;
  /// "build (3.12, arm64)", or "caller / callee".
  std::string display_name;
  /// The message's `jobName`: "__default", or "_1", "_2" and so on in a matrix.
  std::string job_name;

  /// A runner needs every label, and to be in the group if that is not empty.
  std::vector<std::string> labels;
  std::string runner_group;
  double timeout_minutes = 360;
  double cancel_timeout_minutes = 5;
  /// Its failure does not fail the run. The planner sees to that: report the job's real result.
  bool continue_on_error = false;

  /// github, needs, strategy, matrix, inputs, vars, and `job` with workflow_ref, workflow_sha, workflow_repository and
  /// workflow_file_path.
  workflow::Object contexts;
  /// Mappings, to be applied in order: the workflow's, then the job's.
  std::vector<workflow::Token> env;
  /// At most one `{run: {shell, working-directory}}`: the job's keys over the workflow's.
  std::vector<workflow::Token> defaults;
  /// Each is null if absent.
  workflow::Token container;
  workflow::Token services;
  workflow::Token outputs;
  workflow::Token snapshot;
  std::optional<DeploymentEnvironment> environment;
  std::vector<workflow::Step> steps;
  /// Every file name in the positions of the tokens above.
  std::vector<std::string> file_table;

  /// What GITHUB_TOKEN may do, as in `system.github.token.permissions`: "Contents" to "read", "IdToken" to "write".
  /// A scope with no access is left out.
  StringMap permissions;
  /// The secrets that this job may see, without GITHUB_TOKEN.
  StringMap secrets;
};

}  // namespace harrier::planner
