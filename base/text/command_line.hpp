#pragma once

#include <string>
#include <string_view>
#include <vector>

// Command lines as Windows programs and .NET read them.
namespace harrier {

/// Blanks separate, `"` groups, and backslashes matter only before a `"`.
std::vector<std::string> split_arguments(std::string_view text);
/// The line that split_arguments() turns into these words.
std::string join_arguments(const std::vector<std::string>& words);

}  // namespace harrier
