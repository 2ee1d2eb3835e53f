#include <fmt/core.h>

#include <algorithm>

#include "base/text/text.hpp"
#include "base/text/unicode.hpp"
#include "workflow/expression_node.hpp"
#include "workflow/template.hpp"

namespace harrier::workflow {
namespace {

constexpr std::size_t max_shown_cause = 500;

std::string summary_of(const std::vector<Problem>& problems) {
  std::vector<std::string> texts;
  for (const Problem& problem : problems) texts.push_back(problem.runner_text());
  return "The template is not valid. " + join(texts, ",");
}

bool any_expression(const Token& token, const std::function<bool(const Token&)>& test) {
  if (token.is_expression() || token.kind() == Token::Kind::insert) return test(token);
  return std::ranges::any_of(token.items(), [&](const Token& item) { return any_expression(item, test); }) ||
         std::ranges::any_of(token.entries(), [&](const auto& entry) {
           return any_expression(entry.first, test) || any_expression(entry.second, test);
         });
}

std::string placeholder_text(const ExpressionNode& node) {
  std::string text = expression_text(node);
  if (text.starts_with('(') && text.find_first_of("()", 1) == text.size() - 1) text = text.substr(1, text.size() - 2);
  return "${{ " + text + " }}";
}

/// Undoes the format() call that text with expressions in it was turned into.
std::string written_form(const std::string& expression) {
  try {
    const ExpressionNode root = parse_expression_tree(expression, nullptr);
    if (root.operation == Operation::format && root.operands.size() > 1 && root.operands[0].literal.is_string()) {
      return substitute_placeholders(root.operands[0].literal.string(), root.operands.size() - 1,
                                     [&](std::size_t at) { return Value(placeholder_text(root.operands[at + 1])); });
    }
  } catch (const ExpressionError&) {
    // Evaluation reports it; until then it shows as it stands.
  }
  return "${{ " + expression + " }}";
}

}  // namespace

Token Token::literal(const Value& value, Position position) {
  if (value.is_array()) {
    Items items;
    for (const Value& item : value.array()) items.push_back(literal(item, position));
    return sequence(std::move(items), std::move(position));
  }
  if (value.is_object()) {
    Entries entries;
    for (const auto& [key, member] : value.object()) {
      entries.emplace_back(literal(key, position), literal(member, position));
    }
    return mapping(std::move(entries), std::move(position));
  }
  static constexpr Kind kinds[] = {Kind::null, Kind::boolean, Kind::number, Kind::string};
  Token token(kinds[static_cast<std::size_t>(value.kind())], std::move(position));
  token.value_ = value;
  return token;
}

Token Token::expression(std::string text, Position position) {
  Token token(Kind::expression, std::move(position));
  token.value_ = std::move(text);
  return token;
}

Token Token::insert(Position position) {
  return {Kind::insert, std::move(position)};
}

Token Token::sequence(Items items, Position position) {
  Token token(Kind::sequence, std::move(position));
  token.items_ = std::make_shared<const Items>(std::move(items));
  return token;
}

Token Token::mapping(Entries entries, Position position) {
  Token token(Kind::mapping, std::move(position));
  token.entries_ = std::make_shared<const Entries>(std::move(entries));
  return token;
}

const Token::Items& Token::items() const {
  static const Items none;
  return items_ ? *items_ : none;
}

const Token::Entries& Token::entries() const {
  static const Entries none;
  return entries_ ? *entries_ : none;
}

const Token& Token::operator[](std::string_view key) const {
  static const Token absent;
  for (const auto& [name, value] : entries()) {
    if (name.is_string() && iequals(name.text(), key)) return value;
  }
  return absent;
}

bool Token::has(std::string_view key) const {
  return std::ranges::any_of(
      entries(), [&](const auto& entry) { return entry.first.is_string() && iequals(entry.first.text(), key); });
}

IgnoreCaseMap<Token> Token::by_key() const {
  IgnoreCaseMap<Token> values;
  for (const auto& [name, value] : entries()) {
    if (name.is_string()) values.emplace(name.text(), value);
  }
  return values;
}

std::string Problem::runner_text() const {
  std::string place(position.file_name());
  if (position.line > 0) {
    place += fmt::format("{}(Line: {}, Col: {})", place.empty() ? "" : " ", position.line, position.column);
  }
  return place.empty() ? cause : fmt::format("{}: {}", place, cause);
}

std::string Problem::command_line_text() const {
  std::string text(position.file_name());
  if (position.line > 0) text += fmt::format(":{}:{}", position.line, position.column);
  if (!text.empty()) text += ": ";
  const std::string_view shown = utf16_prefix(cause, max_shown_cause);
  text += shown;
  if (shown.size() < cause.size()) {
    text += "[...]";
  } else if (!fix.empty() && text.ends_with('.')) {
    text.pop_back();
  }
  return without_control_characters(fix.empty() ? text : fmt::format("{}; {}", text, fix));
}

TemplateError::TemplateError(std::vector<Problem> problems)
    : Error(summary_of(problems)), problems_(std::move(problems)) {}

std::string TemplateError::command_line_text() const {
  std::vector<std::string> lines;
  for (const Problem& problem : problems_) lines.push_back(problem.command_line_text());
  return join(lines, "\n");
}

bool can_evaluate(const Token& token, const Scope& scope) {
  return !any_expression(token, [&](const Token& found) {
    try {
      return !Expression::parse(found.text()).can_evaluate(scope);
    } catch (const ExpressionError&) {
      // No further context will mend it, so let evaluation report it.
      return false;
    }
  });
}

bool has_expression(const Token& token) {
  return any_expression(token, [](const Token&) { return true; });
}

std::string display_text(const Token& token) {
  std::string text = token.is_expression() ? written_form(token.text()) : token.value().to_string();
  text.erase(0, text.find_first_not_of(" \t\r\n"));
  return text.substr(0, text.find_first_of("\r\n"));
}

}  // namespace harrier::workflow
