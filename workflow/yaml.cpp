#include "workflow/yaml.hpp"

#include <fmt/core.h>
#include <yaml.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <optional>

#include "base/text/text.hpp"
#include "base/text/unicode.hpp"
#include "workflow/lexical.hpp"
#include "workflow/problems.hpp"

namespace harrier::workflow {
namespace {

// libyaml refuses two things that GitHub takes: control characters (a raw ESC in a script, say), and the escape \' in
// double quotes. Such a character or backslash passes through it as a private-use character: U+F0000 plus its code.
constexpr char32_t disguise_base = 0xF0000;
constexpr std::string_view disguise_prefix = "\xF3\xB0";

/// Nothing if the text needs no disguise, or has such private-use characters of its own.
std::optional<std::string> disguise(std::string_view text) {
  if (contains(text, disguise_prefix)) return std::nullopt;
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const auto next = static_cast<unsigned char>(at + 1 < text.size() ? text[at + 1] : 0);
    if ((byte > 0 && byte < 0x20 && byte != '\t' && byte != '\n' && byte != '\r') || byte == 0x7F) {
      append_utf8(result, disguise_base + byte);
    } else if (byte == '\\' && next == '\\') {
      result += text.substr(at++, 2);
    } else if (byte == '\\' && next == '\'') {
      append_utf8(result, disguise_base + byte);
    } else if (byte == 0xC2 && next >= 0x80 && next < 0xA0 && next != 0x85) {
      append_utf8(result, disguise_base + next);
      ++at;
    } else {
      result += text[at];
    }
  }
  return result.size() == text.size() ? std::nullopt : std::optional(std::move(result));
}

std::string reveal(std::string_view text, yaml_scalar_style_t style) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with(disguise_prefix)) {
      const auto code = static_cast<char32_t>((text[at + 2] & 0x3F) << 6 | (text[at + 3] & 0x3F));
      if (code != '\\' || style != YAML_DOUBLE_QUOTED_SCALAR_STYLE) append_utf8(result, code);
      at += 3;
    } else {
      result += text[at];
    }
  }
  return result;
}

/// Whether `text` is `word` in lower case, Capitalised or in UPPER CASE.
bool spells(std::string_view text, std::string_view word) {
  return iequals(text, word) && (text.substr(1) == word.substr(1) || text == to_upper(word));
}

std::optional<Value> as_null(std::string_view text) {
  return text.empty() || text == "~" || spells(text, "null") ? std::optional(Value()) : std::nullopt;
}

std::optional<Value> as_boolean(std::string_view text) {
  return spells(text, "true") || spells(text, "false") ? std::optional(Value(iequals(text, "true"))) : std::nullopt;
}

std::optional<Value> as_integer(std::string_view text) {
  const bool is_decimal = text.find_first_not_of("+-0123456789") == std::string_view::npos;
  const std::optional<double> number = is_decimal ? parse_decimal(text) : parse_prefixed_integer(text);
  return number ? std::optional(Value(*number)) : std::nullopt;
}

std::optional<Value> as_float(std::string_view text) {
  if (const std::optional<double> number = parse_decimal(text)) return Value(*number);
  if (text == ".nan" || text == ".NaN" || text == ".NAN") return Value(std::numeric_limits<double>::quiet_NaN());
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (text.starts_with('.') && spells(text.substr(1), "inf")) return Value(negative ? -HUGE_VAL : HUGE_VAL);
  return std::nullopt;
}

bool is_oversized_integer(std::string_view text) {
  if (text.size() < 3 || !(text.starts_with("0x") || text.starts_with("0o"))) return false;
  return text.find_first_not_of(text[1] == 'x' ? "0123456789abcdefABCDEF" : "01234567", 2) == std::string_view::npos;
}

struct ScalarType {
  std::string_view tag;
  std::optional<Value> (*read)(std::string_view text);
};

constexpr ScalarType scalar_types[] = {
    {YAML_NULL_TAG, as_null}, {YAML_BOOL_TAG, as_boolean}, {YAML_INT_TAG, as_integer}, {YAML_FLOAT_TAG, as_float}};

std::string_view view_of(const yaml_char_t* text) {
  return text == nullptr ? std::string_view() : reinterpret_cast<const char*>(text);
}

/// Looks for the usual damage from copying and merging, on the line of the error (counted from 0) and before it.
std::string fix_for_syntax(std::string_view text, std::size_t error_line) {
  const std::vector<std::string_view> lines = split(text, '\n');
  for (std::size_t at = std::min(error_line + 1, lines.size()); at-- > 0;) {
    const std::string_view line = lines[at];
    const std::string_view content = line.substr(std::min(line.find_first_not_of(' '), line.size()));
    if (at == error_line && content.starts_with('\t')) return "indent with spaces, not tabs";
    if (line.starts_with("```")) return fmt::format("remove the Markdown fence on line {}", at + 1);
    if (line.starts_with("<<<<<<<")) return fmt::format("resolve the merge conflict that starts on line {}", at + 1);
    if (content.starts_with("\u00A0") || content.starts_with("-\u00A0") || contains(content, ":\u00A0")) {
      return fmt::format("replace the no-break space (U+00A0) on line {} with a plain one", at + 1);
    }
  }
  return "check the indentation, and quote a value that holds ': ' or starts with punctuation";
}

/// A token with what it weighs once its aliases are expanded.
struct Node {
  Token token;
  std::size_t nodes = 1;
  std::size_t bytes = 0;
  std::size_t depth = 0;

  void absorb(const Node& child) {
    nodes += child.nodes;
    bytes += child.bytes;
    depth = std::max(depth, child.depth + 1);
  }
};

class Reader {
 public:
  Reader(std::string text, std::string_view file_name, const YamlRules& rules)
      : file_(std::make_shared<const std::string>(file_name)), rules_(rules), text_(std::move(text)) {
    repaired_ = !is_valid_utf8(text_);
    if (repaired_) text_ = repair_utf8(text_);
    if (std::optional<std::string> disguised = disguise(text_)) {
      text_ = std::move(*disguised);
      disguised_ = true;
    }
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_encoding(&parser_, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text_.data()), text_.size());
  }

  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  ~Reader() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  Token read_document() {
    advance();
    if (advance() != YAML_DOCUMENT_START_EVENT) throw_problem({file_, 1, 1}, "The file is empty", "give it content");
    advance();
    Token root = read_node(0).token;
    advance();
    if (advance() != YAML_STREAM_END_EVENT) {
      throw_problem(here(), "The file holds more than one YAML document", "remove this '---' and what follows it");
    }
    return root;
  }

 private:
  Position position_of(const yaml_mark_t& mark) const {
    return {file_, static_cast<int>(mark.line + 1), static_cast<int>(mark.column + 1)};
  }

  Position here() const { return position_of(event_.start_mark); }

  yaml_event_type_t advance() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0) fail_on_syntax();
    return event_.type;
  }

  [[noreturn]] void fail_on_syntax() const {
    if (parser_.problem == nullptr) throw std::bad_alloc();
    if (parser_.error == YAML_READER_ERROR) {
      const std::string_view before = std::string_view(text_).substr(0, parser_.problem_offset);
      const Position position{file_, static_cast<int>(std::ranges::count(before, '\n') + 1),
                              static_cast<int>(before.size() - (before.rfind('\n') + 1) + 1)};
      throw_problem(position, fmt::format("Invalid YAML: {}", parser_.problem), "save the file as UTF-8 text");
    }
    std::string cause = fmt::format("Invalid YAML: {}", parser_.problem);
    if (parser_.context != nullptr) {
      cause += fmt::format(" {} that starts on line {}", parser_.context, parser_.context_mark.line + 1);
    }
    throw_problem(position_of(parser_.problem_mark), cause, fix_for_syntax(text_, parser_.problem_mark.line));
  }

  Node read_node(std::size_t depth) {
    if (event_.type == YAML_ALIAS_EVENT) return read_alias(depth);
    const bool is_scalar = event_.type == YAML_SCALAR_EVENT;
    const bool is_mapping = event_.type == YAML_MAPPING_START_EVENT;
    const std::string anchor(view_of(is_scalar    ? event_.data.scalar.anchor
                                     : is_mapping ? event_.data.mapping_start.anchor
                                                  : event_.data.sequence_start.anchor));
    if (!anchor.empty() && !rules_.allow_anchors) {
      throw_problem(here(), fmt::format("Anchors are not currently supported. Remove the anchor '{}'", anchor));
    }
    if (!is_scalar) check_depth(depth + 1);
    nodes_ += is_scalar ? 1 : 2;
    Node node = is_scalar ? read_scalar() : is_mapping ? read_mapping(depth + 1) : read_sequence(depth + 1);
    if (!anchor.empty()) anchors_[anchor] = node;
    return node;
  }

  void check_depth(std::size_t depth) const {
    if (depth <= rules_.max_depth) return;
    throw_problem(here(), "Maximum object depth exceeded", fmt::format("nest at most {} levels", rules_.max_depth));
  }

  Node read_alias(std::size_t depth) {
    const std::string name(view_of(event_.data.alias.anchor));
    const auto found = anchors_.find(name);
    if (found == anchors_.end()) {
      throw_problem(here(), fmt::format("Unknown anchor '{}'", name),
                    "an alias must come after the whole of its anchor's value; quote a string that starts with '*'");
    }
    const Node& node = found->second;
    check_depth(depth + node.depth);
    nodes_ += node.nodes;
    bytes_ += node.bytes;
    if (nodes_ > max_expanded_yaml_nodes) {
      throw_problem(here(), "Maximum YAML nodes exceeded",
                    fmt::format("with its aliases expanded, a file may have {} nodes", max_expanded_yaml_nodes));
    }
    if (bytes_ > max_expanded_yaml_bytes) {
      throw_problem(here(), "Maximum object size exceeded", "with its aliases expanded, a file may hold 10 MiB");
    }
    return node;
  }

  Node read_sequence(std::size_t depth) {
    const Position position = here();
    Node node{.nodes = 2, .depth = 1};
    Token::Items items;
    while (advance() != YAML_SEQUENCE_END_EVENT) {
      Node item = read_node(depth);
      node.absorb(item);
      items.push_back(std::move(item.token));
    }
    node.token = Token::sequence(std::move(items), position);
    return node;
  }

  Node read_mapping(std::size_t depth) {
    const Position position = here();
    Node node{.nodes = 2, .depth = 1};
    Token::Entries entries;
    while (advance() != YAML_MAPPING_END_EVENT) {
      Node key = read_node(depth);
      if (!key.token.is_literal()) {
        throw_problem(key.token.position(), "A key must be a string", "an expression starts with '${{', not '{{'");
      }
      advance();
      Node value = read_node(depth);
      node.absorb(key);
      node.absorb(value);
      entries.emplace_back(std::move(key.token), std::move(value.token));
    }
    node.token = Token::mapping(std::move(entries), position);
    return node;
  }

  Node read_scalar() {
    const auto& scalar = event_.data.scalar;
    const std::string_view text(reinterpret_cast<const char*>(scalar.value), scalar.length);
    if (repaired_ && !rules_.repair_encoding && contains(text, "\uFFFD")) {
      throw_problem(here(), "This text is not UTF-8", "save the file as UTF-8");
    }
    bytes_ += text.size();
    std::optional<Value> value = typed_value(text, view_of(scalar.tag), scalar.style == YAML_PLAIN_SCALAR_STYLE);
    if (!value) value = disguised_ ? reveal(text, scalar.style) : std::string(text);
    return {.token = Token::literal(*value, here()), .bytes = text.size()};
  }

  /// Nothing for a string.
  std::optional<Value> typed_value(std::string_view text, std::string_view tag, bool is_plain) const {
    if (tag == YAML_STR_TAG || (tag.empty() && !is_plain)) return std::nullopt;
    if (tag.empty()) {
      for (const ScalarType& type : scalar_types) {
        if (std::optional<Value> value = type.read(text)) return value;
      }
      if (!is_oversized_integer(text)) return std::nullopt;
      throw_problem(here(), fmt::format("The value '{}' is invalid for the type '{}'", text, YAML_INT_TAG),
                    "it has more than 32 bits, so quote it");
    }
    const auto* type = std::ranges::find(scalar_types, tag, &ScalarType::tag);
    if (type == std::end(scalar_types)) {
      throw_problem(here(), fmt::format("Unexpected tag '{}'", tag),
                    "quote a value that starts with '!', or put a condition inside ${{ }}");
    }
    if (!is_plain) {
      throw_problem(here(), fmt::format("A quoted or block scalar is not valid with the tag '{}'", tag),
                    "remove the tag");
    }
    if (std::optional<Value> value = type->read(text)) return value;
    throw_problem(here(), fmt::format("The value '{}' is invalid for the type '{}'", text, tag), "remove the tag");
  }

  std::shared_ptr<const std::string> file_;
  YamlRules rules_;
  std::string text_;
  bool repaired_ = false;
  bool disguised_ = false;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::map<std::string, Node> anchors_;
  std::size_t nodes_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

Token read_yaml(std::string_view bytes, std::string_view file_name, const YamlRules& rules) {
  // No encoding takes more than four bytes for a character, so what is cut off here cannot matter.
  std::string text = decode_text_file(bytes.substr(0, 4 * max_yaml_file_length + 8));
  if (utf16_prefix(text, max_yaml_file_length).size() < text.size()) {
    throw_problem({std::make_shared<const std::string>(file_name), 1, 1},
                  fmt::format("The maximum file size of {} characters has been exceeded", max_yaml_file_length),
                  "move scripts into files of their own");
  }
  return Reader(std::move(text), file_name, rules).read_document();
}

}  // namespace harrier::workflow
