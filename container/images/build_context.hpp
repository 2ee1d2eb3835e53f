#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "base/text/regex.hpp"

namespace harrier::container {

/// The rules of a `.dockerignore`.
class IgnoreRules {
 public:
  explicit IgnoreRules(std::string_view file_bytes);
  /// `path` is relative to the context.
  bool ignores(std::string_view path) const;
  bool has_exceptions() const;

 private:
  struct Rule {
    Regex pattern;
    bool is_exception;
  };
  std::vector<Rule> rules_;
};

/// Writes the Dockerfile's folder to `output` as a tar file, following no link. Blocks. Throws Error.
void pack_build_context(const fs::path& dockerfile, int output, const std::stop_token& stop);

/// Whether it uses what only BuildKit understands.
bool needs_buildkit(std::string_view dockerfile_text);

/// What its FROM lines name.
std::vector<std::string> base_images(std::string_view dockerfile_text);

}  // namespace harrier::container
