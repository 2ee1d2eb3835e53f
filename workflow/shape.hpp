#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "workflow/problems.hpp"
#include "workflow/template.hpp"

namespace harrier::workflow {

struct ShapeKey;

/// What may stand at one place in a file. Build one from the functions of `shapes`, and unite alternatives with `|`.
struct Shape {
  bool anything = false;
  bool null = false;
  bool boolean = false;
  bool number = false;
  /// Any other literal converts to a string.
  bool string = false;
  bool may_be_empty = false;
  /// If there are any, the only strings that fit.
  std::vector<std::string> choices;
  /// Set if a sequence fits.
  std::shared_ptr<const Shape> item;
  /// The sets of keys that a mapping may have. Its keys, read in order, must narrow these down to one.
  std::vector<std::shared_ptr<const std::vector<ShapeKey>>> forms;
  /// Set if a mapping may have keys that no form lists.
  std::shared_ptr<const Shape> other_value;
  /// The contexts and functions that expressions may name from here down, beyond those allowed further up.
  std::vector<std::string> names;

  /// `more` is a list such as "github inputs hashFiles()".
  Shape allowing(std::string_view more) const;
  Shape with_other_keys(Shape value) const;
};

struct ShapeKey {
  std::string name;
  Shape shape;
  bool required = false;
};

Shape operator|(Shape left, const Shape& right);

namespace shapes {

inline constexpr bool required = true;

Shape anything();
Shape null();
Shape boolean();
Shape number();
Shape string();
Shape non_empty_string();
/// One of these strings, separated by blanks.
Shape choice(std::string_view choices);
Shape sequence_of(Shape item);
Shape mapping_of(Shape value);
Shape record(std::vector<ShapeKey> keys);

}  // namespace shapes

/// A Scope to parse against, from a list as for Shape::allowing(). "success(...)" takes any number of arguments.
Scope scope_of_names(std::string_view names);

/// What to tell the author of an expression that did not parse against `allowed`.
std::string fix_for_expression(const ExpressionError& error, const Scope& allowed);

/// Checks what read_yaml() gave against `shape`, turns each `${{ }}` into an expression token, and converts literals
/// to strings where those are wanted. Throws TemplateError.
Token read_template(const Token& document, const Shape& shape);

/// Evaluates every expression, then checks and converts likewise. The result holds only literals. Throws TemplateError.
Token evaluate_as(const Token& token, const Shape& shape, const Scope& scope);

/// Checks and converts a token that holds only literals.
Token conform(const Token& token, const Shape& shape, Problems& problems);

/// A token that holds only literals, as a value.
Value to_value(const Token& token);

}  // namespace harrier::workflow
