#include "workflow/expression.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "base/text/unicode.hpp"
#include "workflow/expression_node.hpp"
#include "workflow/lexical.hpp"

namespace harrier::workflow {
namespace {

struct Result {
  Value value;
  /// An array that came from `*`: further indexing applies to each of its items.
  bool filtered = false;
};

const Value* find_member(const Value& collection, const Value& key) {
  if (collection.is_object()) return key.is_primitive() ? collection.object().find(key.to_string()) : nullptr;
  const double position = std::floor(key.to_number());
  const Array& items = collection.array();
  if (!(position >= 0 && position < static_cast<double>(items.size()))) return nullptr;
  return &items[static_cast<std::size_t>(position)];
}

void append_members(Array& members, const Value& collection) {
  members.insert(members.end(), collection.array().begin(), collection.array().end());
  for (const auto& [key, member] : collection.object()) members.push_back(member);
}

bool compare(Operation operation, const Value& left, const Value& right) {
  switch (operation) {
    case Operation::equal: return loosely_equal(left, right);
    case Operation::not_equal: return !loosely_equal(left, right);
    case Operation::less: return loosely_less(left, right);
    case Operation::greater: return loosely_less(right, left);
    case Operation::less_or_equal: return loosely_equal(left, right) || loosely_less(left, right);
    default: return loosely_equal(left, right) || loosely_less(right, left);
  }
}

class Evaluator {
 public:
  Evaluator(const ExpressionNode& root, const Scope& scope, std::size_t max_bytes)
      : root_(root), scope_(scope), max_bytes_(max_bytes) {}

  Value value_of(const ExpressionNode& node) { return evaluate(node).value; }

 private:
  /// A result counts against the limit until the operation that asked for it has its own.
  Result evaluate(const ExpressionNode& node) {
    const std::size_t bytes_before = bytes_;
    Result result = compute(node);
    bytes_ = bytes_before;
    charge(result.value.string());
    return result;
  }

  void charge(std::string_view text) {
    bytes_ += 2 * text.size();
    if (bytes_ <= max_bytes_) return;
    throw ExpressionError("The maximum allowed memory size was exceeded while evaluating the following expression: {}",
                          expression_text(root_));
  }

  Result compute(const ExpressionNode& node) {
    const std::vector<ExpressionNode>& operands = node.operands;
    switch (node.operation) {
      case Operation::literal:
      case Operation::wildcard: return {node.literal};
      case Operation::context: return {read_context(node.name)};
      case Operation::index: return index(operands[0], operands[1]);
      case Operation::negate: return {!value_of(operands[0]).truthy()};
      case Operation::all: return first_that_is(false, operands);
      case Operation::any: return first_that_is(true, operands);
      case Operation::call: return {call(node)};
      case Operation::choose: return choose(operands);
      case Operation::contains:
      case Operation::ends_with:
      case Operation::starts_with: return {search(node)};
      case Operation::format: return {format(operands)};
      case Operation::from_json: return {parse_json(value_of(operands[0]).to_string())};
      case Operation::join: return {join(operands)};
      case Operation::to_json: return {to_json(value_of(operands[0]))};
      default: {
        const Value left = value_of(operands[0]);
        return {compare(node.operation, left, value_of(operands[1]))};
      }
    }
  }

  Value read_context(const std::string& name) const {
    const auto found = scope_.contexts.find(name);
    if (found == scope_.contexts.end()) throw ExpressionError("Unrecognized named-value: '{}'", name);
    return found->second;
  }

  Result index(const ExpressionNode& base_node, const ExpressionNode& key_node) {
    const Result base = evaluate(base_node);
    const bool wildcard = key_node.operation == Operation::wildcard;
    if (base.value.is_primitive() && !wildcard) return {};
    const Value key = value_of(key_node);
    if (!base.filtered && !wildcard) {
      const Value* member = find_member(base.value, key);
      return {member != nullptr ? *member : Value()};
    }
    Array members;
    for (const Value& item : base.filtered ? std::span(base.value.array()) : std::span(&base.value, 1)) {
      if (wildcard) {
        append_members(members, item);
      } else if (const Value* member = find_member(item, key)) {
        members.push_back(*member);
      }
    }
    return {std::move(members), true};
  }

  /// Else the last operand.
  Result first_that_is(bool truth, const std::vector<ExpressionNode>& operands) {
    Result result;
    for (const ExpressionNode& operand : operands) {
      result = evaluate(operand);
      if (result.value.truthy() == truth) break;
    }
    return result;
  }

  Value call(const ExpressionNode& node) {
    const auto found = scope_.functions.find(node.name);
    if (found == scope_.functions.end() || !found->second.call) {
      throw ExpressionError("Unrecognized function: '{}'", node.name);
    }
    const Function& function = found->second;
    if (node.operands.size() < function.min_arguments || node.operands.size() > function.max_arguments) {
      throw ExpressionError("Too {} parameters supplied: '{}'",
                            node.operands.size() < function.min_arguments ? "few" : "many", node.name);
    }
    Array arguments;
    for (const ExpressionNode& operand : node.operands) arguments.push_back(value_of(operand));
    try {
      return function.call(arguments);
    } catch (const Error& error) {
      throw ExpressionError(error.what());
    }
  }

  Result choose(const std::vector<ExpressionNode>& operands) {
    for (std::size_t at = 0; at + 1 < operands.size(); at += 2) {
      const Value predicate = value_of(operands[at]);
      if (!predicate.is_boolean()) throw ExpressionError("case predicate must evaluate to a boolean value");
      if (predicate.boolean()) return evaluate(operands[at + 1]);
    }
    return evaluate(operands.back());
  }

  bool search(const ExpressionNode& node) {
    const Value whole = value_of(node.operands[0]);
    const bool in_array = node.operation == Operation::contains && !whole.array().empty();
    if (!whole.is_primitive() && !in_array) return false;
    const Value part = value_of(node.operands[1]);
    if (in_array)
      return std::ranges::any_of(whole.array(), [&](const Value& item) { return loosely_equal(item, part); });
    if (!part.is_primitive()) return false;
    const std::string text = to_upper_unicode(whole.to_string());
    const std::string wanted = to_upper_unicode(part.to_string());
    if (node.operation == Operation::contains) return contains(text, wanted);
    return node.operation == Operation::starts_with ? text.starts_with(wanted) : text.ends_with(wanted);
  }

  std::string format(const std::vector<ExpressionNode>& operands) {
    const std::string pattern = value_of(operands[0]).to_string();
    std::vector<std::optional<Value>> arguments(operands.size() - 1);
    return substitute_placeholders(pattern, arguments.size(), [&](std::size_t position) {
      std::optional<Value>& argument = arguments[position];
      if (argument) {
        charge(argument->string());
      } else {
        argument = value_of(operands[position + 1]);
      }
      return *argument;
    });
  }

  static Value parse_json(std::string_view text) {
    try {
      return from_json(text);
    } catch (const Error& error) {
      throw ExpressionError("Error parsing fromJson: {}", error.what());
    }
  }

  std::string join(const std::vector<ExpressionNode>& operands) {
    const Value items = value_of(operands[0]);
    if (items.is_primitive()) return items.to_string();
    std::string separator = ",";
    if (operands.size() > 1 && items.array().size() > 1) {
      const Value given = value_of(operands[1]);
      if (given.is_primitive()) separator = given.to_string();
    }
    std::string result;
    for (const Value& item : items.array()) {
      const std::size_t length_before = result.size();
      if (&item != &items.array().front()) result += separator;
      result += item.to_string();
      charge(std::string_view(result).substr(length_before));
    }
    return result;
  }

  const ExpressionNode& root_;
  const Scope& scope_;
  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
};

void collect_names(const ExpressionNode& node, Operation operation, std::set<std::string>& names) {
  if (node.operation == operation) names.insert(to_lower(node.name));
  for (const ExpressionNode& operand : node.operands) collect_names(operand, operation, names);
}

std::vector<std::string> names_in(const ExpressionNode& root, Operation operation) {
  std::set<std::string> names;
  collect_names(root, operation, names);
  return {names.begin(), names.end()};
}

}  // namespace

std::string substitute_placeholders(std::string_view pattern, std::size_t argument_count,
                                    const std::function<Value(std::size_t)>& argument) {
  std::string result;
  for (std::string_view rest = pattern;;) {
    const std::size_t brace = std::min(rest.find_first_of("{}"), rest.size());
    result += rest.substr(0, brace);
    rest.remove_prefix(brace);
    if (rest.empty()) return result;
    if (rest.starts_with("{{") || rest.starts_with("}}")) {
      result += rest[0];
      rest.remove_prefix(2);
      continue;
    }
    const std::size_t digits_end = std::min(rest.find_first_not_of("0123456789", 1), rest.size());
    std::size_t close = rest.find('}');
    // After a colon, `}}` belongs to the specifier.
    while (close != std::string_view::npos && close > digits_end && rest.substr(close).starts_with("}}")) {
      close = rest.find('}', close + 2);
    }
    const auto position = parse_integer(rest.substr(1, digits_end - 1));
    if (rest[0] == '}' || close == std::string_view::npos || !position || *position > 255 ||
        (digits_end != close && rest[digits_end] != ':')) {
      throw ExpressionError("The following format string is invalid: {}", pattern);
    }
    if (static_cast<std::size_t>(*position) >= argument_count) {
      throw ExpressionError("The following format string references more arguments than were supplied: {}", pattern);
    }
    const Value value = argument(static_cast<std::size_t>(*position));
    if (close > digits_end + 1) {
      throw ExpressionError("The format specifiers '{}' are not valid for objects of type '{}'",
                            rest.substr(digits_end + 1, close - digits_end - 1), kind_name(value.kind()));
    }
    result += value.to_string();
    rest.remove_prefix(close + 1);
  }
}

Expression Expression::parse(std::string_view text) {
  return Expression(std::make_shared<const ExpressionNode>(parse_expression_tree(text, nullptr)));
}

Expression Expression::parse(std::string_view text, const Scope& allowed) {
  return Expression(std::make_shared<const ExpressionNode>(parse_expression_tree(text, &allowed)));
}

Value Expression::evaluate(const Scope& scope, std::size_t max_bytes) const {
  return Evaluator(*root_, scope, max_bytes).value_of(*root_);
}

bool Expression::calls_status_function() const {
  return std::ranges::any_of(functions(), [](const std::string& name) {
    return name == "success" || name == "failure" || name == "cancelled" || name == "always";
  });
}

std::vector<std::string> Expression::contexts() const {
  return names_in(*root_, Operation::context);
}

std::vector<std::string> Expression::functions() const {
  return names_in(*root_, Operation::call);
}

bool Expression::can_evaluate(const Scope& scope) const {
  return std::ranges::all_of(contexts(), [&](const std::string& name) { return scope.contexts.contains(name); }) &&
         std::ranges::all_of(functions(), [&](const std::string& name) { return scope.functions.contains(name); });
}

Value evaluate_expression(std::string_view text, const Scope& scope) {
  return Expression::parse(text, scope).evaluate(scope);
}

std::string with_implicit_success(std::string_view condition) {
  if (trim_blanks(condition).empty()) return "success()";
  if (Expression::parse(condition).calls_status_function()) return std::string(condition);
  return fmt::format("success() && ({})", condition);
}

}  // namespace harrier::workflow
