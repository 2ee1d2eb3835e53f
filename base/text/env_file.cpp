#include "base/text/env_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.hpp"
#include "base/text/unicode.hpp"

namespace harrier {
namespace {

std::string_view first_line(std::string_view text) {
  return text.substr(0, text.find('\n'));
}

/// Takes a quoted value off the front of `text`. Nothing unless it is closed, and only a comment follows on that line.
std::optional<std::string> take_quoted(std::string_view& text) {
  const char quote = text.front();
  std::string value;
  std::size_t at = 1;
  for (; at < text.size() && text[at] != quote; ++at) {
    const bool is_escape =
        quote == '"' && text[at] == '\\' && at + 1 < text.size() && contains("nr\"\\$", text.substr(at + 1, 1));
    if (is_escape) ++at;
    value += is_escape && text[at] == 'n' ? '\n' : is_escape && text[at] == 'r' ? '\r' : text[at];
  }
  if (at == text.size()) return std::nullopt;
  const std::string_view after = trim(first_line(text.substr(at + 1)));
  if (!after.empty() && !after.starts_with('#')) return std::nullopt;
  text.remove_prefix(at + 1);
  return value;
}

/// A `#` starts a comment only after white space, so a URL's fragment stays.
std::string_view without_comment(std::string_view value) {
  return trim(value.substr(0, std::min(value.find(" #"), value.find("\t#"))));
}

}  // namespace

EnvFile EnvFile::parse(std::string_view bytes) {
  const std::string text = replace_all(replace_all(decode_text_file(bytes), "\r\n", "\n"), "\r", "\n");
  EnvFile file;
  int number = 1;
  for (std::string_view rest = text; !rest.empty(); ++number) {
    const std::string_view line = first_line(rest);
    const auto pair = split_once(line, "=");
    std::string_view name = trim(pair ? pair->first : line);
    if (name.starts_with("export ") || name.starts_with("export\t"))
      name = trim(name.substr(name.find_first_of(" \t")));
    if (name.starts_with('#') || trim(line).empty()) {
      // A comment.
    } else if (!pair || name.empty()) {
      file.faulty_lines.push_back(number);
    } else {
      const std::string_view written = trim_left(pair->second);
      std::optional<std::string> value;
      if (written.starts_with('"') || written.starts_with('\'')) {
        std::string_view quoted = rest.substr(written.data() - rest.data());
        value = take_quoted(quoted);
        if (!value) file.faulty_lines.push_back(number);
        if (value) number += static_cast<int>(std::ranges::count(rest.substr(0, rest.size() - quoted.size()), '\n'));
        if (value) rest = quoted;
      }
      if (!value && !without_comment(pair->second).empty()) value = without_comment(pair->second);
      file.entries.push_back({std::string(name), std::move(value)});
    }
    rest.remove_prefix(std::min(rest.size(), first_line(rest).size() + 1));
  }
  return file;
}

std::string env_file_line(std::string_view name, std::string_view value) {
  const bool is_plain = without_comment(value) == value && value.find_first_of("\"'\r\n") == std::string_view::npos;
  if (is_plain && !value.empty()) return fmt::format("{}={}\n", name, value);
  std::string escaped(value);
  for (const auto& [raw, written] : {std::pair("\\", "\\\\"), {"\"", "\\\""}, {"\n", "\\n"}, {"\r", "\\r"}})
    escaped = replace_all(escaped, raw, written);
  return fmt::format("{}=\"{}\"\n", name, escaped);
}

}  // namespace harrier
