#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/time.hpp"

namespace harrier::protocol {

/// Of a step or a job.
enum class Conclusion { succeeded, failed, canceled, skipped, abandoned };

/// As the run service spells it.
std::string_view conclusion_name(Conclusion conclusion);

struct Annotation {
  enum class Level { notice, warning, failure };

  Level level = Level::failure;
  std::string message;
  std::string title;
  std::string path;
  /// Zero means none.
  std::int64_t start_line = 0;
  std::int64_t end_line = 0;
  std::int64_t start_column = 0;
  std::int64_t end_column = 0;
  /// The host is at fault, not the workflow.
  bool infrastructure = false;
};

/// A step as the job's page shows it.
struct StepReport {
  std::string id;
  int number = 0;
  std::string name;
  std::optional<WallTime> started_at;
  std::optional<WallTime> completed_at;
  Conclusion conclusion = Conclusion::succeeded;
  std::vector<Annotation> annotations;

  /// What ran, for GitHub's statistics: `run` and the shell, or `node24` and the action.
  std::string type;
  std::string action;
  std::string ref;

  bool background = false;
  std::string control_type;
  std::vector<std::string> control_step_ids;
  std::string parallel_group;
};

struct JobReport {
  Conclusion conclusion = Conclusion::succeeded;
  std::vector<std::pair<std::string, std::string>> outputs;
  std::vector<StepReport> steps;
  std::vector<Annotation> annotations;
  std::string environment_url;
};

}  // namespace harrier::protocol
