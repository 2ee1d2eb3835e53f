#pragma once

#include <string>
#include <vector>

namespace harrier::worker {

/// Splits as .NET does a command line: blanks separate, `"` groups, and backslashes matter only before a `"`.
std::vector<std::string> split_arguments(std::string_view text);

/// How a `run` step's script is started.
struct Shell {
  /// `setting` is the step's `shell`. Throws Error if it has no place for the script.
  static Shell parse(std::string_view setting);

  std::vector<std::string> arguments(const std::string& script_path) const;
  std::string extension() const;
  /// The script with what makes this shell stop at an error and pass on the exit code.
  std::string wrap(std::string_view script) const;

  std::string program;
  /// With `{0}` for the script.
  std::string argument_format;
};

}  // namespace harrier::worker
