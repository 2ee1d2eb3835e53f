#include "base/text/columns.hpp"

#include <utf8proc.h>

#include <algorithm>

#include "base/text/text.hpp"
#include "base/text/unicode.hpp"

namespace harrier {
namespace {

struct Extent {
  std::size_t bytes = 0;
  std::size_t cells = 0;
};

/// Of the longest prefix that takes at most `limit` cells.
Extent measure(std::string_view text, std::size_t limit) {
  Extent extent;
  while (extent.bytes < text.size()) {
    utf8proc_int32_t code_point = 0;
    const std::string_view rest = text.substr(extent.bytes);
    const utf8proc_ssize_t length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(rest.data()), std::ssize(rest), &code_point);
    const std::size_t cells = length > 0 ? static_cast<std::size_t>(utf8proc_charwidth(code_point)) : 1;
    if (extent.cells + cells > limit) break;
    extent.bytes += length > 0 ? static_cast<std::size_t>(length) : 1;
    extent.cells += cells;
  }
  return extent;
}

}  // namespace

std::size_t display_width(std::string_view text) {
  return measure(text, std::string_view::npos).cells;
}

std::string fit_to_width(std::string_view text, std::size_t width) {
  if (const std::size_t cells = display_width(text); cells <= width) {
    return std::string(text) + std::string(width - cells, ' ');
  }
  if (width == 0) return {};
  const Extent kept = measure(text, width - 1);
  return std::string(text.substr(0, kept.bytes)) + "…" + std::string(width - 1 - kept.cells, ' ');
}

std::string format_table(std::vector<std::vector<std::string>> rows) {
  std::vector<std::size_t> widths;
  for (std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = without_control_characters(row[column]);
      widths[column] = std::max(widths[column], display_width(row[column]));
    }
  }
  std::string table;
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) line += fit_to_width(row[column], widths[column] + 2);
    table += trim_right(line);
    table += '\n';
  }
  return table;
}

}  // namespace harrier
