#pragma once

#include <string>
#include <vector>

#include "workflow/template.hpp"

namespace harrier::workflow {

/// What a step runs.
struct ActionReference {
  enum class Kind {
    script,      ///< `run:`
    repository,  ///< `owner/repo/path@ref`: name, ref and perhaps path
    local,       ///< `./path`: path, with its "./"
    self,        ///< `$/path`: path, without its "$/"
    docker,      ///< `docker://image`: image, without its "docker://"
  };

  Kind kind = Kind::script;
  /// "owner/repo".
  std::string name;
  std::string ref;
  std::string path;
  std::string image;
};

/// A step of a workflow file, of a composite action or of a job message.
struct Step {
  enum class Kind { action, wait, wait_all, cancel };

  Kind kind = Kind::action;
  /// The GUID under which it is logged. Empty in a parsed file: whoever starts the step gives it one.
  std::string id;
  /// Its `id` in the file, or one such as `__run_2`. Those that start with `__` stay out of the `steps` context.
  std::string context_name;
  /// Null if the step has no `name`.
  Token display_name;
  /// An expression, with the implicit `success() &&` already in it.
  std::string condition = "success()";
  Token continue_on_error;
  Token timeout_minutes;
  Token env;
  /// `with`; for a script a mapping of `script`, and perhaps `shell` and `workingDirectory`.
  Token inputs;
  ActionReference reference;

  bool background = false;
  /// Shared by the steps of one `parallel:` and the wait that ends it; else empty.
  std::string parallel_group;
  /// The context names of the steps that a `wait` or `cancel` is for.
  std::vector<std::string> targets;
};

struct StepName {
  /// Not masked.
  std::string text;
  /// False while it still shows a `${{ }}` that needs a context which the scope lacked.
  bool is_final = true;
};

/// The name in the job's log: its `name`, else "Run " and the action or the first line of the script.
/// Throws TemplateError.
StepName step_display_name(const Step& step, const Scope& scope);

}  // namespace harrier::workflow
