#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "workflow/expression.hpp"
#include "workflow/value.hpp"

namespace harrier::workflow {

enum class Operation {
  literal,
  context,
  /// The second operand of `index` in `a.*` and `a[*]`.
  wildcard,
  index,
  negate,
  /// `&&` and `||`, over any number of operands.
  all,
  any,
  equal,
  not_equal,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  /// A function of the Scope; the rest are built in.
  call,
  choose,
  contains,
  ends_with,
  format,
  from_json,
  join,
  starts_with,
  to_json,
};

struct ExpressionNode {
  Operation operation = Operation::literal;
  Value literal;
  /// Of a context, function or binary operator, as it was written.
  std::string name;
  std::vector<ExpressionNode> operands;
  /// 1 for a leaf.
  std::size_t height = 1;
};

/// With a null `allowed`, any name passes. Throws ExpressionError.
ExpressionNode parse_expression_tree(std::string_view text, const Scope* allowed);

/// The node as text again, each binary operation in parentheses.
std::string expression_text(const ExpressionNode& node);

/// format(): `argument` is asked for the text of each `{N}` below `argument_count`. Throws ExpressionError.
std::string substitute_placeholders(std::string_view pattern, std::size_t argument_count,
                                    const std::function<Value(std::size_t)>& argument);

}  // namespace harrier::workflow
