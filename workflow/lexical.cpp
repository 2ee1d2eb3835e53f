#include "workflow/lexical.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <string>

namespace harrier::workflow {

std::string_view trim_blanks(std::string_view text) {
  while (const std::size_t length = blank_length(text)) text.remove_prefix(length);
  for (std::size_t length = 1; length <= 3 && length <= text.size(); ++length) {
    if (blank_length(text.substr(text.size() - length)) != length) continue;
    text.remove_suffix(length);
    length = 0;
  }
  return text;
}

std::size_t blank_length(std::string_view text) {
  if (text.empty()) return 0;
  if (text[0] == ' ' || (text[0] >= '\t' && text[0] <= '\r')) return 1;
  if (static_cast<unsigned char>(text[0]) < 0x80) return 0;
  for (const std::string_view blank :
       {"\u0085", "\u00A0", "\u1680", "\u2028", "\u2029", "\u202F", "\u205F", "\u3000"}) {
    if (text.starts_with(blank)) return blank.size();
  }
  const std::string_view first = text.substr(0, 3);
  return first.size() == 3 && first >= "\u2000" && first <= "\u200A" ? 3 : 0;
}

std::optional<double> parse_decimal(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (text.empty() || (text.front() != '.' && (text.front() < '0' || text.front() > '9'))) return std::nullopt;
  double number = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (end != text.data() + text.size()) return std::nullopt;
  // from_chars does not say which way it went out of range. The program's locale is always "C".
  if (failure == std::errc::result_out_of_range) number = std::strtod(std::string(text).c_str(), nullptr);
  return negative ? -number : number;
}

std::optional<double> parse_prefixed_integer(std::string_view text) {
  if (text.size() < 3 || !(text.starts_with("0x") || text.starts_with("0o"))) return std::nullopt;
  std::uint32_t bits = 0;
  const auto [end, failure] =
      std::from_chars(text.data() + 2, text.data() + text.size(), bits, text[1] == 'x' ? 16 : 8);
  if (end != text.data() + text.size() || failure != std::errc()) return std::nullopt;
  return static_cast<std::int32_t>(bits);
}

bool is_identifier(std::string_view text) {
  if (text.empty() || text[0] == '-' || (text[0] >= '0' && text[0] <= '9')) return false;
  return std::ranges::all_of(text, is_identifier_character);
}

bool is_identifier_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '-';
}

}  // namespace harrier::workflow
