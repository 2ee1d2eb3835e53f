#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace harrier {

/// How many cells of a terminal the text takes: two for a wide character, none for an accent.
std::size_t display_width(std::string_view text);
/// Padded to `width` cells, or cut to them with an ellipsis.
std::string fit_to_width(std::string_view text, std::size_t width);
/// A line for each row, with aligned columns two spaces apart, and no control characters.
std::string format_table(std::vector<std::vector<std::string>> rows);

}  // namespace harrier
