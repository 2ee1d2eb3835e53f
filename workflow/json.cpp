#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>

#include "base/error.hpp"
#include "base/text/text.hpp"
#include "base/text/unicode.hpp"
#include "workflow/lexical.hpp"
#include "workflow/value.hpp"

namespace harrier::workflow {
namespace {

constexpr int max_json_depth = 64;
constexpr std::string_view escaped_characters = "\"\\\b\f\n\r\t";
constexpr std::string_view escape_letters = "\"\\bfnrt";

void write_string(std::string& out, std::string_view text) {
  out += '"';
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (byte < 0x20 || byte == '"' || byte == '\\') {
      const std::size_t known = escaped_characters.find(text[at]);
      out +=
          known != std::string_view::npos ? std::string{'\\', escape_letters[known]} : fmt::format("\\u{:04x}", byte);
    } else if (byte == 0xC2 && text.substr(at).starts_with("\u0085")) {
      out += "\\u0085";
      at += 1;
    } else if (byte == 0xE2 && (text.substr(at).starts_with("\u2028") || text.substr(at).starts_with("\u2029"))) {
      at += 2;
      out += text[at] == '\xA8' ? "\\u2028" : "\\u2029";
    } else {
      out += text[at];
    }
  }
  out += '"';
}

void write_value(std::string& out, const Value& value, JsonLayout layout, std::size_t depth) {
  if (value.is_string()) return write_string(out, value.string());
  if (value.is_primitive()) {
    out += value.is_null() ? "null" : value.to_string();
    return;
  }
  const bool indented = layout == JsonLayout::indented;
  bool empty = true;
  const auto start_member = [&] {
    if (!std::exchange(empty, false)) out += ',';
    if (indented) out.append(1, '\n').append(2 * (depth + 1), ' ');
  };
  out += value.is_array() ? '[' : '{';
  for (const Value& item : value.array()) {
    start_member();
    write_value(out, item, layout, depth + 1);
  }
  for (const auto& [key, member] : value.object()) {
    start_member();
    write_string(out, key);
    out += indented ? ": " : ":";
    write_value(out, member, layout, depth + 1);
  }
  if (indented && !empty) out.append(1, '\n').append(2 * depth, ' ');
  out += value.is_array() ? ']' : '}';
}

template <typename Integer>
std::optional<Integer> parse_digits(std::string_view digits, int base) {
  Integer number = 0;
  const auto [end, failure] = std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
  if (failure != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return number;
}

std::optional<double> parse_json_number(std::string_view word) {
  if (word == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (word == "Infinity" || word == "-Infinity") return word[0] == '-' ? -HUGE_VAL : HUGE_VAL;
  if (word.size() > 1 && word[0] == '0' && !contains(".eE", word.substr(1, 1))) {
    const bool hexadecimal = istarts_with(word, "0x");
    const auto integer = parse_digits<std::int64_t>(word.substr(hexadecimal ? 2 : 1), hexadecimal ? 16 : 8);
    return integer ? std::optional(static_cast<double>(*integer)) : std::nullopt;
  }
  if (word == "-0") return 0;
  return word.starts_with('+') ? std::nullopt : parse_decimal(word);
}

/// Like the official runner's reader, it stops after the first value, whatever follows.
class JsonReader {
 public:
  explicit JsonReader(std::string_view text) : text_(text) {}

  Value read_document() {
    skip_filler();
    if (at_ == text_.size()) throw Error("Error reading JToken from JsonReader: the text is empty, which is not JSON");
    return read_value(1);
  }

 private:
  // The text may be a secret, so no message quotes more than one character of it.
  [[noreturn]] void fail(std::string_view cause) const {
    const std::string_view before = text_.substr(0, at_);
    throw Error("{}. Line {}, position {}.", cause, std::ranges::count(before, '\n') + 1,
                before.size() - (before.rfind('\n') + 1));
  }

  [[noreturn]] void fail_here(std::string_view expected) const {
    if (at_ >= text_.size()) fail(fmt::format("Unexpected end of JSON while parsing {}", expected));
    fail(fmt::format("Unexpected character encountered while parsing {}: {}", expected,
                     utf16_prefix(text_.substr(at_), 1)));
  }

  void skip_filler() {
    for (;;) {
      const std::string_view rest = text_.substr(at_);
      if (const std::size_t length = blank_length(rest)) {
        at_ += length;
      } else if (rest.starts_with("//")) {
        at_ += std::min(rest.find_first_of("\r\n"), rest.size());
      } else if (rest.starts_with("/*")) {
        const std::size_t end = rest.find("*/", 2);
        if (end == std::string_view::npos) fail("Unexpected end while parsing comment");
        at_ += end + 2;
      } else {
        return;
      }
    }
  }

  bool take(char c) {
    skip_filler();
    if (at_ == text_.size() || text_[at_] != c) return false;
    ++at_;
    return true;
  }

  Value read_value(int depth) {
    if (take('"') || take('\'')) return read_string(text_[at_ - 1]);
    if (take('[') || take('{')) {
      if (depth > max_json_depth) fail(fmt::format("The reader's MaxDepth of {} has been exceeded", max_json_depth));
      return text_[at_ - 1] == '[' ? read_array(depth) : read_object(depth);
    }
    // A script's empty variable leaves a hole such as `{"a": , "b": 1}`, which the official runner reads as ''.
    if (depth > 1 && text_.substr(at_).starts_with(',')) return "";
    const std::string_view word = next_word("+-.");
    Value value;
    if (word == "true" || word == "false") {
      value = word == "true";
    } else if (const auto number = parse_json_number(word)) {
      value = *number;
    } else if (word == "undefined") {
      value = "";
    } else if (word != "null") {
      fail_here("value");
    }
    at_ += word.size();
    const std::string_view rest = text_.substr(at_);
    if (!rest.empty() && blank_length(rest) == 0 && !contains(",]}/", rest.substr(0, 1))) fail_here("value");
    return value;
  }

  std::string_view next_word(std::string_view punctuation) const {
    std::size_t end = at_;
    for (; end < text_.size() && blank_length(text_.substr(end)) == 0; ++end) {
      const auto byte = static_cast<unsigned char>(text_[end]);
      if (byte < 0x80 && std::isalnum(byte) == 0 && !contains(punctuation, text_.substr(end, 1))) break;
    }
    return text_.substr(at_, end - at_);
  }

  Value read_array(int depth) {
    Array items;
    while (!take(']')) {
      items.push_back(read_value(depth + 1));
      if (take(']')) break;
      if (!take(',')) fail_here("array");
    }
    return items;
  }

  Value read_object(int depth) {
    Object members;
    while (!take('}')) {
      const std::string key = read_key();
      if (!take(':')) fail_here("property");
      members.set(key, read_value(depth + 1));
      if (take('}')) break;
      if (!take(',')) fail_here("object");
    }
    return members;
  }

  std::string read_key() {
    if (take('"') || take('\'')) return read_string(text_[at_ - 1]);
    const std::string_view word = next_word("_$");
    if (word.empty()) fail_here("property");
    at_ += word.size();
    return std::string(word);
  }

  std::string read_string(char quote) {
    std::string result;
    while (at_ < text_.size()) {
      const char c = text_[at_++];
      if (c == quote) return result;
      if (c != '\\') {
        result += c;
      } else if (at_ < text_.size()) {
        read_escape(result);
      }
    }
    fail(fmt::format("Unterminated string. Expected delimiter: {}", quote));
  }

  void read_escape(std::string& result) {
    const char letter = text_[at_++];
    if (const std::size_t known = escape_letters.find(letter); known != std::string_view::npos) {
      result += escaped_characters[known];
    } else if (letter == '/' || letter == '\'') {
      result += letter;
    } else if (const auto unit = letter == 'u' ? code_unit_at(at_) : std::nullopt) {
      at_ += 4;
      char32_t code_point = *unit;
      const char32_t low = text_.substr(at_).starts_with("\\u") ? code_unit_at(at_ + 2).value_or(0) : 0;
      if ((code_point & 0xFC00) == 0xD800 && (low & 0xFC00) == 0xDC00) {
        at_ += 6;
        code_point = 0x10000 + ((code_point & 0x3FF) << 10 | (low & 0x3FF));
      }
      append_utf8(result, code_point);
    } else {
      fail("Bad JSON escape sequence");
    }
  }

  std::optional<std::uint16_t> code_unit_at(std::size_t at) const {
    const std::string_view digits = text_.substr(at, 4);
    return digits.size() == 4 ? parse_digits<std::uint16_t>(digits, 16) : std::nullopt;
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace

std::string to_json(const Value& value, JsonLayout layout) {
  std::string out;
  write_value(out, value, layout, 0);
  return out;
}

Value from_json(std::string_view text) {
  return JsonReader(text).read_document();
}

}  // namespace harrier::workflow
