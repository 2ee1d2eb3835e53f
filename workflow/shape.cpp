#include "workflow/shape.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "base/text/text.hpp"
#include "base/text/unicode.hpp"
#include "workflow/expression_node.hpp"
#include "workflow/lexical.hpp"

namespace harrier::workflow {
namespace {

using Form = std::vector<ShapeKey>;
using Forms = std::vector<std::shared_ptr<const Form>>;

void allow_name(Scope& scope, const std::string& name) {
  const std::size_t parenthesis = name.find('(');
  if (parenthesis == std::string::npos) {
    scope.contexts[name] = Value();
    return;
  }
  const bool hashes = name.starts_with("hashFiles");
  scope.functions[name.substr(0, parenthesis)] = {hashes ? 1U : 0U,
                                                  hashes || name.ends_with("...)") ? max_function_arguments : 0};
}

std::string list_of(const std::vector<std::string>& parts) {
  if (parts.size() < 2) return join(parts, "");
  return join({parts.begin(), parts.end() - 1}, ", ") + " or " + parts.back();
}

std::string what_fits(const Shape& shape) {
  std::vector<std::string> kinds;
  for (const std::string& choice : shape.choices) kinds.push_back(fmt::format("'{}'", choice));
  if (shape.string && kinds.empty()) kinds.emplace_back(shape.may_be_empty ? "a string" : "a non-empty string");
  if (shape.boolean) kinds.emplace_back("true or false");
  if (shape.number) kinds.emplace_back("a number");
  if (shape.item) kinds.emplace_back("a list");
  if (!shape.forms.empty()) kinds.emplace_back("a mapping");
  return "write " + list_of(kinds) + " here";
}

std::string what_may_be_named(const Scope& allowed) {
  std::vector<std::string> names;
  for (const auto& [name, value] : allowed.contexts) names.push_back(name);
  for (const auto& [name, function] : allowed.functions) names.push_back(name + "()");
  return names.empty() ? "this key takes no expressions" : "an expression here may use " + list_of(names);
}

const ShapeKey* find_key(const Form& form, std::string_view name) {
  const auto found = std::ranges::find(form, name, &ShapeKey::name);
  return found == form.end() ? nullptr : &*found;
}

/// The shape of the key, after dropping the forms that lack it; null, with none dropped, if all do.
const Shape* narrow_by_key(Forms& forms, std::string_view name) {
  const auto lacks_key = [&](const auto& form) { return find_key(*form, name) == nullptr; };
  if (std::ranges::all_of(forms, lacks_key)) return nullptr;
  std::erase_if(forms, lacks_key);
  return &find_key(*forms.front(), name)->shape;
}

std::string fix_for_unknown_key(const std::string& name, const Forms& remaining, const Forms& all) {
  if (contains(name, "\u00A0")) return "replace its no-break space (U+00A0) with a plain one";
  if (std::ranges::any_of(all, [&](const auto& form) { return find_key(*form, name) != nullptr; })) {
    return "it does not go with the keys before it";
  }
  std::vector<std::string> known;
  for (const auto& form : remaining) {
    for (const ShapeKey& key : *form) known.push_back(key.name);
  }
  return fmt::format("the nearest known key is '{}'", nearest_word(utf16_prefix(name, 100), known));
}

/// The offset of the `}}` that closes the expression which `text` starts within.
std::optional<std::size_t> find_expression_end(std::string_view text) {
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\'') in_string = !in_string;
    if (!in_string && text.substr(at).starts_with("}}")) return at;
  }
  return std::nullopt;
}

/// A string with `${{ }}` in it, as the one token that GitHub makes of it. Throws ExpressionError.
Token read_expressions(const Token& scalar, const Scope& allowed) {
  std::string pattern;
  std::string arguments;
  std::string_view rest = scalar.text();
  for (std::size_t count = 0;; ++count) {
    const std::size_t open = std::min(rest.find("${{"), rest.size());
    for (const char c : rest.substr(0, open)) pattern.append(c == '\'' || c == '{' || c == '}' ? 2 : 1, c);
    if (open == rest.size()) break;
    rest.remove_prefix(open + 3);
    const std::optional<std::size_t> close = find_expression_end(rest);
    if (!close) {
      throw ExpressionError(
          "The expression is not closed. An unescaped ${{ sequence was found, but the closing }} sequence was not "
          "found.");
    }
    const std::string_view text = trim_blanks(rest.substr(0, *close));
    rest.remove_prefix(*close + 2);
    const bool is_whole_scalar = count == 0 && open == 0 && rest.empty();
    if (text.empty()) throw ExpressionError("An expression was expected");
    if (text == "insert") {
      if (is_whole_scalar) return Token::insert(scalar.position());
      throw ExpressionError(
          "The directive 'insert' is not allowed in this context. Directives are not supported for expressions that "
          "are embedded within a string. Directives are only supported when the entire value is an expression.");
    }
    const ExpressionNode root = parse_expression_tree(text, &allowed);
    if (is_whole_scalar) {
      if (text.starts_with('\'') && root.literal.is_string()) return Token::literal(root.literal, scalar.position());
      return Token::expression(std::string(text), scalar.position());
    }
    pattern += fmt::format("{{{}}}", count);
    arguments += fmt::format(", {}", text);
  }
  std::string call = fmt::format("format('{}'{})", pattern, arguments);
  // The limits on length and arguments hold for the whole.
  parse_expression_tree(call, &allowed);
  return Token::expression(std::move(call), scalar.position());
}

/// Checks a token against a shape. While `allowed` is set, strings are searched for expressions.
class Checker {
 public:
  explicit Checker(Problems& problems) : problems_(problems) {}

  Token check(const Token& token, const Shape& shape, const Scope* allowed) {
    if (problems_.full()) return token;
    Scope widened;
    if (allowed != nullptr && !shape.names.empty()) {
      widened = *allowed;
      for (const std::string& name : shape.names) allow_name(widened, name);
      allowed = &widened;
    }
    if (token.is_sequence()) return check_sequence(token, shape, allowed);
    if (token.is_mapping()) return check_mapping(token, shape, allowed);
    const std::optional<Token> scalar = read_scalar(token, allowed);
    if (!scalar) return token;
    if (scalar->kind() == Token::Kind::insert) {
      problems_.add(token.position(), "Unexpected value '${{ insert }}'", "it may only be a key");
    }
    return scalar->is_literal() ? check_literal(*scalar, shape) : *scalar;
  }

 private:
  /// Nothing if a problem was reported.
  std::optional<Token> read_scalar(const Token& token, const Scope* allowed) {
    if (allowed == nullptr || !token.is_string() || !contains(token.text(), "${{")) return token;
    try {
      Token scalar = read_expressions(token, *allowed);
      if (scalar.is_literal() || !allowed->contexts.empty()) return scalar;
      problems_.add(token.position(), "A template expression is not allowed in this context", "write a plain value");
    } catch (const ExpressionError& error) {
      problems_.add(token.position(), error.what(), fix_for_expression(error, *allowed));
    }
    return std::nullopt;
  }

  Token check_literal(const Token& token, const Shape& shape) {
    const Value& value = token.value();
    if (shape.anything || (shape.null && value.is_null()) || (shape.boolean && value.is_boolean()) ||
        (shape.number && value.is_number())) {
      return token;
    }
    Token converted = token.is_string() ? token : Token::literal(value.to_string(), token.position());
    const std::string& text = converted.text();
    const bool is_a_choice = shape.choices.empty() || std::ranges::find(shape.choices, text) != shape.choices.end();
    if (!shape.string || !is_a_choice || (text.empty() && !shape.may_be_empty)) {
      problems_.add(token.position(), fmt::format("Unexpected value '{}'", text), what_fits(shape));
    }
    return converted;
  }

  Token check_sequence(const Token& token, const Shape& shape, const Scope* allowed) {
    if (!shape.anything && !shape.item) {
      problems_.add(token.position(), "A sequence was not expected", what_fits(shape));
      return token;
    }
    Token::Items items;
    for (const Token& item : token.items()) items.push_back(check(item, shape.anything ? shape : *shape.item, allowed));
    return Token::sequence(std::move(items), token.position());
  }

  Token check_mapping(const Token& token, const Shape& shape, const Scope* allowed) {
    if (!shape.anything && shape.forms.empty()) {
      problems_.add(token.position(), "A mapping was not expected", what_fits(shape));
      return token;
    }
    static const Shape anything = shapes::anything();
    const Shape* other_value = shape.anything ? &anything : shape.other_value.get();
    Forms forms = shape.forms;
    std::set<std::string> seen;
    bool keys_are_known = true;
    Token::Entries entries;
    for (const auto& [written_key, value] : token.entries()) {
      std::optional<Token> key = read_scalar(written_key, allowed);
      if (!key || !key->is_literal()) {
        keys_are_known = false;
        const bool is_typed =
            key && key->is_expression() && other_value != nullptr && !forms.empty() && forms[0]->empty();
        if (key) entries.emplace_back(*key, check(value, is_typed ? *other_value : anything, allowed));
        continue;
      }
      if (!key->is_string()) key = Token::literal(key->value().to_string(), key->position());
      const std::string& name = key->text();
      if (!seen.insert(to_upper_unicode(name)).second) {
        problems_.add(key->position(), fmt::format("'{}' is already defined", name),
                      "remove one of the two; keys that differ only in case count as the same");
        continue;
      }
      const Shape* value_shape = narrow_by_key(forms, name);
      if (value_shape == nullptr && (shape.anything || !name.empty())) value_shape = other_value;
      if (value_shape != nullptr) {
        entries.emplace_back(*key, check(value, *value_shape, allowed));
      } else if (!problems_.full()) {
        problems_.add(key->position(), fmt::format("Unexpected value '{}'", name),
                      name.empty() ? "give the key a name" : fix_for_unknown_key(name, forms, shape.forms));
      }
    }
    if (keys_are_known || forms.size() > 1) check_completeness(token, forms, seen);
    return Token::mapping(std::move(entries), token.position());
  }

  void check_completeness(const Token& mapping, const Forms& forms, const std::set<std::string>& seen) {
    if (forms.size() == 1) {
      for (const ShapeKey& key : *forms.front()) {
        if (!key.required || seen.contains(to_upper(key.name))) continue;
        problems_.add(mapping.position(), "Required property is missing: " + key.name, "add it");
      }
    } else if (forms.size() > 1) {
      std::map<std::string, int> forms_with_key;
      for (const auto& form : forms) {
        for (const ShapeKey& key : *form) ++forms_with_key[key.name];
      }
      std::vector<std::string> telling;
      for (const auto& [name, count] : forms_with_key) {
        if (count == 1) telling.push_back(name);
      }
      problems_.add(
          mapping.position(),
          "There's not enough info to determine what you meant. Add one of these properties: " + join(telling, ", "));
    }
  }

  Problems& problems_;
};

}  // namespace

Shape Shape::allowing(std::string_view more) const {
  Shape widened = *this;
  for (std::string& name : split_list(more, " ")) widened.names.push_back(std::move(name));
  return widened;
}

Shape Shape::with_other_keys(Shape value) const {
  Shape widened = *this;
  widened.other_value = std::make_shared<const Shape>(std::move(value));
  return widened;
}

Shape operator|(Shape left, const Shape& right) {
  left.null |= right.null;
  left.boolean |= right.boolean;
  left.number |= right.number;
  left.string |= right.string;
  left.may_be_empty |= right.may_be_empty;
  left.choices.insert(left.choices.end(), right.choices.begin(), right.choices.end());
  left.forms.insert(left.forms.end(), right.forms.begin(), right.forms.end());
  if (right.item) left.item = right.item;
  if (right.other_value) left.other_value = right.other_value;
  return left;
}

namespace shapes {

Shape anything() {
  return {.anything = true};
}

Shape null() {
  return {.null = true};
}

Shape boolean() {
  return {.boolean = true};
}

Shape number() {
  return {.number = true};
}

Shape string() {
  return {.string = true, .may_be_empty = true};
}

Shape non_empty_string() {
  return {.string = true};
}

Shape choice(std::string_view choices) {
  return {.string = true, .choices = split_list(choices, " ")};
}

Shape sequence_of(Shape item) {
  return {.item = std::make_shared<const Shape>(std::move(item))};
}

Shape mapping_of(Shape value) {
  return record({}).with_other_keys(std::move(value));
}

Shape record(std::vector<ShapeKey> keys) {
  return {.forms = {std::make_shared<const Form>(std::move(keys))}};
}

}  // namespace shapes

Scope scope_of_names(std::string_view names) {
  Scope scope;
  for (const std::string& name : split_list(names, " ")) allow_name(scope, name);
  return scope;
}

std::string fix_for_expression(const ExpressionError& error, const Scope& allowed) {
  const std::string_view cause = error.what();
  if (cause.starts_with("Unrecognized")) return what_may_be_named(allowed);
  if (cause.starts_with("Unexpected symbol: '\"")) return "strings in an expression take single quotes";
  if (cause.starts_with("Exceeded")) {
    return "a text with ${{ }} in it counts as one expression, so split it or pass the values through env";
  }
  return "correct the expression";
}

Token read_template(const Token& document, const Shape& shape) {
  Problems problems;
  const Scope nothing;
  Token result = Checker(problems).check(document, shape, &nothing);
  problems.throw_if_any();
  return result;
}

Token conform(const Token& token, const Shape& shape, Problems& problems) {
  return Checker(problems).check(token, shape, nullptr);
}

}  // namespace harrier::workflow
