#include "workflow/template.hpp"

#include "workflow/problems.hpp"
#include "workflow/shape.hpp"

namespace harrier::workflow {
namespace {

constexpr std::size_t max_evaluation_nodes = 1'000'000;

/// Replaces the expressions of one token by what they yield.
class Expander {
 public:
  Expander(const Scope& scope, Problems& problems) : scope_(scope), problems_(problems) {}

  Token expand(const Token& token) {
    switch (token.kind()) {
      case Token::Kind::expression: return Token::literal(evaluate(token), token.position());
      case Token::Kind::sequence: return expand_sequence(token);
      case Token::Kind::mapping: {
        Token::Entries entries;
        append_entries(entries, token);
        return Token::mapping(std::move(entries), token.position());
      }
      case Token::Kind::insert:
        problems_.add(token.position(), "The expression directive 'insert' is not supported in this context");
        return {};
      default: return token;
    }
  }

 private:
  /// Null if a problem was reported.
  Value evaluate(const Token& token) {
    if (problems_.full()) return {};
    try {
      Value value = evaluate_expression(token.text(), scope_);
      count(value, token.position());
      return value;
    } catch (const ExpressionError& error) {
      problems_.add(token.position(), error.what());
      return {};
    }
  }

  void count(const Value& value, const Position& position) {
    bytes_ += 2 * value.string().size();
    if (bytes_ > max_evaluation_bytes) throw_problem(position, "Maximum object size exceeded");
    if (++nodes_ > max_evaluation_nodes)
      throw_problem(position, "Maximum events exceeded while evaluating the template.");
    for (const Value& item : value.array()) count(item, position);
    for (const auto& [key, member] : value.object()) {
      bytes_ += 2 * key.size();
      count(member, position);
    }
  }

  Token expand_sequence(const Token& sequence) {
    Token::Items items;
    for (const Token& item : sequence.items()) {
      Token expanded = expand(item);
      // An item that is an expression and yields a sequence is spliced in.
      if (item.is_expression() && expanded.is_sequence()) {
        items.insert(items.end(), expanded.items().begin(), expanded.items().end());
      } else {
        items.push_back(std::move(expanded));
      }
    }
    return Token::sequence(std::move(items), sequence.position());
  }

  void append_entries(Token::Entries& entries, const Token& mapping) {
    for (const auto& [key, value] : mapping.entries()) {
      if (key.kind() == Token::Kind::insert) {
        const Token inserted = expand(value);
        if (!inserted.is_mapping()) problems_.add(value.position(), "Expected a mapping");
        entries.insert(entries.end(), inserted.entries().begin(), inserted.entries().end());
        continue;
      }
      Token name = expand(key);
      if (!name.is_literal()) problems_.add(key.position(), "Expected a string");
      entries.emplace_back(std::move(name), expand(value));
    }
  }

  const Scope& scope_;
  Problems& problems_;
  std::size_t bytes_ = 0;
  std::size_t nodes_ = 0;
};

}  // namespace

Token evaluate_as(const Token& token, const Shape& shape, const Scope& scope) {
  Problems problems;
  const Token expanded = Expander(scope, problems).expand(token);
  problems.throw_if_any();
  Token result = conform(expanded, shape, problems);
  problems.throw_if_any();
  return result;
}

Value to_value(const Token& token) {
  if (token.is_sequence()) {
    Array items;
    for (const Token& item : token.items()) items.push_back(to_value(item));
    return items;
  }
  if (token.is_mapping()) {
    Object members;
    for (const auto& [key, value] : token.entries()) members.set(key.text(), to_value(value));
    return members;
  }
  return token.value();
}

Value evaluate(const Token& token, const Scope& scope) {
  return to_value(evaluate_as(token, shapes::anything(), scope));
}

std::string evaluate_string(const Token& token, const Scope& scope) {
  return evaluate_as(token, shapes::string(), scope).text();
}

bool evaluate_boolean(const Token& token, const Scope& scope, bool fallback) {
  return token.is_null() ? fallback : evaluate_as(token, shapes::boolean(), scope).value().boolean();
}

double evaluate_number(const Token& token, const Scope& scope, double fallback) {
  return token.is_null() ? fallback : evaluate_as(token, shapes::number(), scope).value().number();
}

std::vector<std::string> evaluate_strings(const Token& token, const Scope& scope) {
  static const Shape shape = shapes::sequence_of(shapes::string());
  if (token.is_null()) return {};
  const Token sequence = evaluate_as(token, shape, scope);
  std::vector<std::string> strings;
  for (const Token& item : sequence.items()) strings.push_back(item.text());
  return strings;
}

StringPairs evaluate_string_map(const Token& token, const Scope& scope) {
  static const Shape shape = shapes::mapping_of(shapes::string());
  if (token.is_null()) return {};
  const Token mapping = evaluate_as(token, shape, scope);
  StringPairs pairs;
  for (const auto& [key, value] : mapping.entries()) pairs.emplace_back(key.text(), value.text());
  return pairs;
}

}  // namespace harrier::workflow
