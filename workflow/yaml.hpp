#pragma once

#include <cstddef>
#include <string_view>

#include "workflow/template.hpp"

namespace harrier::workflow {

/// In characters, as .NET counts them.
inline constexpr std::size_t max_yaml_file_length = std::size_t{1024} * 1024;
/// Scalars, and starts and ends of collections, in a file that uses aliases, once those are expanded.
inline constexpr std::size_t max_expanded_yaml_nodes = 50'000;
inline constexpr std::size_t max_expanded_yaml_bytes = std::size_t{10} * 1024 * 1024;

struct YamlRules {
  std::size_t max_depth = 50;
  bool allow_anchors = true;
  /// Whether bytes that are not UTF-8 become U+FFFD in keys and values too. In comments they always pass.
  bool repair_encoding = false;
};

/// The one document of a file as it was saved, typed by YAML 1.2's core schema. Every string is still a literal.
/// Throws TemplateError.
Token read_yaml(std::string_view bytes, std::string_view file_name, const YamlRules& rules = {});

}  // namespace harrier::workflow
