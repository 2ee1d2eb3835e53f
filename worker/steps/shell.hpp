#pragma once

#include <string>
#include <vector>
#include "executors/executor.hpp"

namespace harrier::worker {

/// How a `run` step's script is started.
struct Shell {
  /// `setting` is the step's `shell`.
  static Shell parse(std::string_view setting);
  /// Throws Error if it has no place for the script.
  void check() const;

  std::vector<std::string> arguments(const std::string& script_path) const;
  /// The same as one line, with the format's own quotes.
  std::string argument_line(const std::string& script_path) const;
  /// Sets whichever of the two the system takes.
  void pass_script(const std::string& script_path, executors::StepCommand& command) const;
  std::string extension() const;
  /// The script with what makes this shell stop at an error and pass on the exit code.
  std::string wrap(std::string_view script, const Platform& system = platform()) const;

  std::string program;
  /// With `{0}` for the script.
  std::string argument_format;
};

}  // namespace harrier::worker
