#pragma once

#include <optional>
#include <string>
#include <vector>

#include "workflow/template.hpp"

// The keys that say where and when a job runs. Each evaluate function throws TemplateError.
namespace harrier::workflow {

class Problems;
struct Shape;

struct RunsOn {
  std::vector<std::string> labels;
  /// Without its "organization/" or "enterprise/"; empty for any group.
  std::string group;
};

Shape runs_on_shape();
void check_runs_on(const Token& runs_on, Problems& problems);
RunsOn evaluate_runs_on(const Token& runs_on, const Scope& scope);

struct Concurrency {
  std::string group;
  bool cancel_in_progress = false;
  /// `queue: max`: a newcomer waits behind the others instead of displacing them.
  bool queues = false;
};

Shape concurrency_shape();
void check_concurrency(const Token& concurrency, Problems& problems);
/// Nothing for a null token.
std::optional<Concurrency> evaluate_concurrency(const Token& concurrency, const Scope& scope);

struct Environment {
  std::string name;
  /// For the runner to evaluate; may be null.
  Token url;
};

Shape environment_shape();
/// Nothing for a null token or an empty name.
std::optional<Environment> evaluate_environment(const Token& environment, const Scope& scope);

}  // namespace harrier::workflow
