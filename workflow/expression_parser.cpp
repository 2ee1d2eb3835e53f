#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "base/text/text.hpp"
#include "base/text/unicode.hpp"
#include "workflow/expression_node.hpp"
#include "workflow/lexical.hpp"

namespace harrier::workflow {
namespace {

/// Parentheses add nothing to a tree's depth, so they need a bound of their own to keep the stack small.
constexpr int max_nesting = 120;

struct BuiltIn {
  std::string_view name;
  Operation operation;
  std::size_t min_arguments;
  std::size_t max_arguments;
};

constexpr BuiltIn built_ins[] = {
    {"case", Operation::choose, 3, max_function_arguments},
    {"contains", Operation::contains, 2, 2},
    {"endsWith", Operation::ends_with, 2, 2},
    {"format", Operation::format, 1, max_function_arguments},
    {"fromJSON", Operation::from_json, 1, 1},
    {"join", Operation::join, 1, 2},
    {"startsWith", Operation::starts_with, 2, 2},
    {"toJSON", Operation::to_json, 1, 1},
};

struct BinaryOperator {
  std::string_view symbol;
  Operation operation;
  int precedence;
};

constexpr BinaryOperator binary_operators[] = {
    {"||", Operation::any, 1},       {"&&", Operation::all, 2},           {"==", Operation::equal, 3},
    {"!=", Operation::not_equal, 3}, {"<=", Operation::less_or_equal, 4}, {">=", Operation::greater_or_equal, 4},
    {"<", Operation::less, 4},       {">", Operation::greater, 4},
};

[[noreturn]] void fail_too_deep() {
  throw ExpressionError("Exceeded max expression depth {}", max_expression_depth);
}

void add_operand(ExpressionNode& node, ExpressionNode operand) {
  node.height = std::max(node.height, operand.height + 1);
  if (node.height > max_expression_depth) fail_too_deep();
  node.operands.push_back(std::move(operand));
}

std::optional<Value> keyword_value(std::string_view word) {
  if (word == "null") return Value();
  if (word == "true" || word == "false") return Value(word == "true");
  if (word == "NaN") return Value(std::numeric_limits<double>::quiet_NaN());
  if (word == "Infinity") return Value(HUGE_VAL);
  return std::nullopt;
}

/// Recursive descent with one symbol of look-ahead. Symbols are views of the text; the empty one is its end.
class Parser {
 public:
  Parser(std::string_view text, const Scope* allowed) : text_(text), allowed_(allowed), next_(text.substr(0, 0)) {
    advance();
  }

  ExpressionNode parse() {
    if (next_.empty()) return {};
    ExpressionNode root = parse_binary(1);
    if (!next_.empty()) fail_unexpected();
    return root;
  }

 private:
  std::size_t offset_of(std::string_view symbol) const {
    return static_cast<std::size_t>(symbol.data() - text_.data());
  }

  [[noreturn]] void fail(std::string_view cause, std::string_view symbol) const {
    // .NET counts in UTF-16, where a character of four bytes is two.
    std::size_t position = 1;
    for (const char c : text_.substr(0, offset_of(symbol)))
      position += (c & 0xC0) == 0x80 ? 0 : (c & 0xF0) == 0xF0 ? 2 : 1;
    throw ExpressionError("{}: '{}'. Located at position {} within expression: {}", cause, symbol, position, text_);
  }

  [[noreturn]] void fail_unexpected() const {
    if (next_.empty()) fail("Unexpected end of expression", previous_);
    fail("Unexpected symbol", next_);
  }

  void advance() {
    previous_ = next_;
    std::string_view rest = text_.substr(offset_of(next_) + next_.size());
    while (const std::size_t length = blank_length(rest)) rest.remove_prefix(length);
    next_ = rest.substr(0, rest.empty() ? 0 : symbol_length(rest));
  }

  std::size_t symbol_length(std::string_view rest) const {
    if (rest[0] == '\'') return std::min(string_length(rest), rest.size());
    for (const BinaryOperator& known : binary_operators) {
      if (rest.starts_with(known.symbol)) return known.symbol.size();
    }
    const bool operand_is_due = previous_.empty() || contains(",([!<>=&|", previous_.substr(0, 1));
    const bool is_number = contains("+-0123456789", rest.substr(0, 1)) || (rest[0] == '.' && operand_is_due);
    if (!is_number && contains("()[],.*!", rest.substr(0, 1))) return 1;
    const std::string_view boundaries = is_number ? "()[],!<>=&|" : "()[],!<>=&|.";
    std::size_t length = 1;
    while (length < rest.size() && boundaries.find(rest[length]) == std::string_view::npos &&
           blank_length(rest.substr(length)) == 0) {
      ++length;
    }
    return length;
  }

  /// npos if the string is not closed.
  static std::size_t string_length(std::string_view rest) {
    std::size_t quote = rest.find('\'', 1);
    while (quote != std::string_view::npos && rest.substr(quote).starts_with("''")) quote = rest.find('\'', quote + 2);
    return quote == std::string_view::npos ? quote : quote + 1;
  }

  bool take(std::string_view symbol) {
    if (next_ != symbol) return false;
    advance();
    return true;
  }

  void expect(std::string_view symbol) {
    if (!take(symbol)) fail_unexpected();
  }

  ExpressionNode parse_binary(int lowest_precedence) {
    ExpressionNode left = parse_unary();
    for (;;) {
      const auto* found = std::ranges::find(binary_operators, next_, &BinaryOperator::symbol);
      if (found == std::end(binary_operators) || found->precedence < lowest_precedence) return left;
      advance();
      ExpressionNode right = parse_binary(found->precedence + 1);
      // A chain of && or of || is one node, so that its length does not count as depth.
      const bool chains = found->operation == Operation::all || found->operation == Operation::any;
      if (!chains || left.operation != found->operation) {
        ExpressionNode node{.operation = found->operation, .name = std::string(found->symbol)};
        add_operand(node, std::move(left));
        left = std::move(node);
      }
      if (chains && right.operation == found->operation) {
        for (ExpressionNode& operand : right.operands) add_operand(left, std::move(operand));
      } else {
        add_operand(left, std::move(right));
      }
    }
  }

  ExpressionNode parse_unary() {
    if (++nesting_ > max_nesting) fail_too_deep();
    ExpressionNode node;
    if (take("!")) {
      node.operation = Operation::negate;
      add_operand(node, parse_unary());
    } else if (std::optional<Value> literal = literal_value()) {
      advance();
      node.literal = std::move(*literal);
    } else {
      node = parse_indexes(parse_primary());
    }
    --nesting_;
    return node;
  }

  std::optional<Value> literal_value() const {
    if (next_.empty()) return std::nullopt;
    if (next_[0] == '\'' && string_length(next_) != std::string_view::npos) {
      return Value(replace_all(next_.substr(1, next_.size() - 2), "''", "'"));
    }
    if (!contains("+-.0123456789", next_.substr(0, 1))) return keyword_value(next_);
    const double number = Value(next_).to_number();
    if (std::isnan(number)) return std::nullopt;
    // GitHub's test vectors have the literal -0 print as 0.
    return Value(number == 0 ? 0.0 : number);
  }

  ExpressionNode parse_primary() {
    if (take("(")) {
      ExpressionNode inner = parse_binary(1);
      expect(")");
      return inner;
    }
    if (!is_identifier(next_)) fail_unexpected();
    const std::string_view name = next_;
    advance();
    if (next_ == "(") return parse_call(name);
    if (allowed_ != nullptr && !allowed_->contexts.contains(name)) fail("Unrecognized named-value", name);
    return {.operation = Operation::context, .name = std::string(name)};
  }

  BuiltIn signature_of(std::string_view name) const {
    for (const BuiltIn& built_in : built_ins) {
      if (iequals(built_in.name, name)) return built_in;
    }
    if (allowed_ == nullptr) return {name, Operation::call, 0, max_function_arguments};
    const auto found = allowed_->functions.find(name);
    if (found == allowed_->functions.end()) fail("Unrecognized function", name);
    return {name, Operation::call, found->second.min_arguments, found->second.max_arguments};
  }

  ExpressionNode parse_call(std::string_view name) {
    const BuiltIn signature = signature_of(name);
    ExpressionNode node{.operation = signature.operation, .name = std::string(name)};
    const std::string_view parenthesis = next_;
    advance();
    if (!take(")")) {
      do {
        add_operand(node, parse_binary(1));
      } while (take(","));
      expect(")");
    }
    if (node.operands.size() < signature.min_arguments) fail("Too few parameters supplied", parenthesis);
    if (node.operands.size() > signature.max_arguments) fail("Too many parameters supplied", parenthesis);
    if (node.operation == Operation::choose && node.operands.size() % 2 == 0) {
      fail("Even number of parameters supplied, requires an odd number of parameters", name);
    }
    return node;
  }

  ExpressionNode parse_indexes(ExpressionNode base) {
    while (take(".") || take("[")) {
      const bool bracketed = previous_ == "[";
      ExpressionNode key;
      if (take("*")) {
        key.operation = Operation::wildcard;
      } else if (bracketed) {
        key = parse_binary(1);
      } else {
        if (!is_identifier(next_)) fail_unexpected();
        key.literal = next_;
        advance();
      }
      if (bracketed) expect("]");
      ExpressionNode node{.operation = Operation::index};
      add_operand(node, std::move(base));
      add_operand(node, std::move(key));
      base = std::move(node);
    }
    return base;
  }

  std::string_view text_;
  const Scope* allowed_;
  std::string_view previous_;
  std::string_view next_;
  int nesting_ = 0;
};

std::string operands_text(const ExpressionNode& node, std::string_view separator) {
  std::vector<std::string> parts;
  for (const ExpressionNode& operand : node.operands) parts.push_back(expression_text(operand));
  return join(parts, separator);
}

}  // namespace

ExpressionNode parse_expression_tree(std::string_view text, const Scope* allowed) {
  if (utf16_prefix(text, max_expression_length).size() < text.size()) {
    throw ExpressionError("Exceeded max expression length {}", max_expression_length);
  }
  return Parser(text, allowed).parse();
}

std::string expression_text(const ExpressionNode& node) {
  switch (node.operation) {
    case Operation::literal:
      if (node.literal.is_string()) return fmt::format("'{}'", replace_all(node.literal.string(), "'", "''"));
      return node.literal.is_null() ? "null" : node.literal.to_string();
    case Operation::context: return node.name;
    case Operation::wildcard: return "*";
    case Operation::negate: return "!" + expression_text(node.operands[0]);
    case Operation::index: {
      const std::string& key = node.operands[1].literal.string();
      if (is_identifier(key)) return fmt::format("{}.{}", expression_text(node.operands[0]), key);
      return operands_text(node, "[") + "]";
    }
    default:
      if (node.operation >= Operation::call) return fmt::format("{}({})", node.name, operands_text(node, ", "));
      return fmt::format("({})", operands_text(node, fmt::format(" {} ", node.name)));
  }
}

}  // namespace harrier::workflow
