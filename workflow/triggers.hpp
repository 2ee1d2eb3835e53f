#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "workflow/template.hpp"

namespace harrier::workflow {

class Problems;
struct Shape;

/// An input of `workflow_dispatch` or `workflow_call`.
struct Input {
  enum class Type { string, boolean, number, choice };

  std::string name;
  Type type = Type::string;
  bool required = false;
  /// Null if there is none. It may be an expression for `workflow_call`.
  Token default_value;
  std::vector<std::string> options;
};

struct CallSecret {
  std::string name;
  bool required = false;
};

/// A workflow's `on`. Filters are checked and dropped: Harrier applies none.
struct Triggers {
  /// In file order; never empty.
  std::vector<std::string> events;
  std::vector<Input> dispatch_inputs;
  std::vector<Input> call_inputs;
  std::vector<CallSecret> call_secrets;
  /// A mapping from each output's name to its `value`.
  Token call_outputs;

  bool has(std::string_view event) const;
};

const std::vector<std::string>& known_events();
Shape triggers_shape();
/// From a token that fits triggers_shape().
Triggers read_triggers(const Token& on, Problems& problems);

/// What a value for an input of this type must fit.
Shape input_shape(Input::Type type);

}  // namespace harrier::workflow
