#include "base/text/unicode.hpp"

#include <utf8proc.h>

#include <array>
#include <boost/endian/conversion.hpp>
#include <boost/nowide/utf/convert.hpp>
#include <cstdint>
#include <cstring>

#include "base/text/text.hpp"

namespace harrier {
namespace {

constexpr char32_t replacement_character = 0xFFFD;

struct Decoded {
  char32_t code_point;
  std::size_t length;
  bool valid;
};

Decoded decode_first(std::string_view text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  utf8proc_int32_t code_point = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(bytes, static_cast<utf8proc_ssize_t>(text.size()), &code_point);
  if (length > 0) return {static_cast<char32_t>(code_point), static_cast<std::size_t>(length), true};
  // A sequence that was cut short counts as one bad character.
  const std::size_t promised = bytes[0] >= 0xF0 && bytes[0] <= 0xF4 ? 4 : (bytes[0] & 0xF0) == 0xE0 ? 3 : 1;
  std::size_t present = 1;
  while (present + 1 < promised && present < text.size() && (bytes[present] & 0xC0) == 0x80) ++present;
  return {replacement_character, present, false};
}

std::size_t ascii_prefix_length(std::string_view text) {
  std::size_t at = 0;
  for (std::uint64_t word = 0; at + sizeof word <= text.size(); at += sizeof word) {
    std::memcpy(&word, text.data() + at, sizeof word);
    if ((word & 0x8080808080808080U) != 0) break;
  }
  while (at < text.size() && static_cast<unsigned char>(text[at]) < 0x80) ++at;
  return at;
}

std::string from_utf16(std::string_view bytes, boost::endian::order order) {
  std::u16string units(bytes.size() / 2, u'\0');
  bytes.copy(reinterpret_cast<char*>(units.data()), units.size() * 2);
  for (char16_t& unit : units)
    unit = boost::endian::conditional_reverse<std::uint16_t>(unit, order, boost::endian::order::native);
  return boost::nowide::utf::convert_string<char>(units.data(), units.data() + units.size());
}

}  // namespace

bool is_valid_utf8(std::string_view text) {
  for (;;) {
    text.remove_prefix(ascii_prefix_length(text));
    if (text.empty()) return true;
    const Decoded first = decode_first(text);
    if (!first.valid) return false;
    text.remove_prefix(first.length);
  }
}

std::string repair_utf8(std::string_view text) {
  if (is_valid_utf8(text)) return std::string(text);
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const Decoded first = decode_first(text);
    append_utf8(result, first.code_point);
    text.remove_prefix(first.length);
  }
  return result;
}

std::string to_upper_unicode(std::string_view text) {
  if (ascii_prefix_length(text) == text.size()) return to_upper(text);
  std::string result;
  while (!text.empty()) {
    const Decoded first = decode_first(text);
    // .NET leaves the sharp s, the dotless i and the long s alone.
    const bool kept = first.code_point == 0xDF || first.code_point == 0x131 || first.code_point == 0x17F;
    append_utf8(result, kept ? first.code_point : utf8proc_toupper(static_cast<utf8proc_int32_t>(first.code_point)));
    text.remove_prefix(first.length);
  }
  return result;
}

std::string_view utf16_prefix(std::string_view text, std::size_t units) {
  if (text.size() <= units) return text;
  std::size_t length = 0;
  while (length < text.size()) {
    const Decoded next = decode_first(text.substr(length));
    const std::size_t cost = next.code_point > 0xFFFF ? 2 : 1;
    if (cost > units) break;
    units -= cost;
    length += next.length;
  }
  return text.substr(0, length);
}

std::string fit_for_terminal(std::string_view log) {
  std::string result;
  for (;;) {
    const std::size_t at = log.find_first_of("\n\t\x1b");
    result += without_control_characters(log.substr(0, at));
    if (at == std::string_view::npos) return result;
    const bool opens = log.substr(at).starts_with("\x1b[");
    const std::size_t end = opens ? log.find_first_not_of("0123456789;", at + 2) : std::string_view::npos;
    const bool is_colour = end != std::string_view::npos && log[end] == 'm';
    result += log[at] != '\x1b' || is_colour ? log[at] : ' ';
    log.remove_prefix(at + 1);
  }
}

std::string without_control_characters(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const Decoded first = decode_first(text);
    const bool is_control = first.code_point < ' ' || (first.code_point >= 0x7F && first.code_point < 0xA0);
    append_utf8(result, is_control ? ' ' : first.code_point);
    text.remove_prefix(first.length);
  }
  return result;
}

void append_utf8(std::string& text, char32_t code_point) {
  auto value = static_cast<utf8proc_int32_t>(code_point);
  if (!utf8proc_codepoint_valid(value)) value = replacement_character;
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto length = static_cast<std::size_t>(utf8proc_encode_char(value, bytes.data()));
  text.append(reinterpret_cast<const char*>(bytes.data()), length);
}

std::string decode_text_file(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return from_utf16(bytes.substr(2), boost::endian::order::little);
  if (bytes.starts_with("\xFE\xFF")) return from_utf16(bytes.substr(2), boost::endian::order::big);
  return std::string(strip_bom(bytes));
}

}  // namespace harrier
