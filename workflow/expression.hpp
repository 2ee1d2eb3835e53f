#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/text/text.hpp"
#include "workflow/value.hpp"

namespace harrier::workflow {

inline constexpr std::size_t max_expression_length = 21'000;
inline constexpr std::size_t max_expression_depth = 50;
inline constexpr std::size_t max_function_arguments = 255;
/// What one evaluation may build, at two bytes a character.
inline constexpr std::size_t max_evaluation_bytes = std::size_t{10} * 1024 * 1024;

/// An expression that cannot be parsed or evaluated. The text is the official runner's.
class ExpressionError : public Error {
 public:
  using Error::Error;
};

/// A function that the host supplies, such as success() or hashFiles(). It may throw Error.
struct Function {
  std::size_t min_arguments = 0;
  std::size_t max_arguments = 0;
  std::function<Value(std::span<const Value> arguments)> call;
};

/// The names that an expression may use beyond the built-in functions. Cheap to copy.
struct Scope {
  IgnoreCaseMap<Value> contexts;
  IgnoreCaseMap<Function> functions;
};

struct ExpressionNode;

/// A parsed expression, without its `${{ }}`. Immutable and cheap to copy.
class Expression {
 public:
  /// Checks the syntax alone: any context or function name passes. Blank text is the literal null.
  static Expression parse(std::string_view text);
  /// Also refuses contexts and functions that `allowed` lacks. Only its names and argument counts are read.
  static Expression parse(std::string_view text, const Scope& allowed);

  /// Throws ExpressionError, also on reaching a name that `scope` lacks.
  Value evaluate(const Scope& scope, std::size_t max_bytes = max_evaluation_bytes) const;

  /// Whether it calls success(), failure(), cancelled() or always() anywhere.
  bool calls_status_function() const;
  /// The contexts, and the functions that are not built in, that it names: in lower case, each once.
  std::vector<std::string> contexts() const;
  std::vector<std::string> functions() const;
  /// Whether `scope` has all of those.
  bool can_evaluate(const Scope& scope) const;

  const ExpressionNode& root() const { return *root_; }

 private:
  explicit Expression(std::shared_ptr<const ExpressionNode> root) : root_(std::move(root)) {}

  std::shared_ptr<const ExpressionNode> root_;
};

/// Parses `text` against `scope`, and evaluates it.
Value evaluate_expression(std::string_view text, const Scope& scope);

/// An `if` as it is evaluated: blank is `success()`, and one with no status function is `success() && (IF)`.
std::string with_implicit_success(std::string_view condition);

}  // namespace harrier::workflow
