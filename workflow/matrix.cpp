#include "workflow/matrix.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text/text.hpp"
#include "workflow/shape.hpp"

namespace harrier::workflow {
namespace {

bool is_axis(const Token& key) {
  return !key.is_string() || (key.text() != "include" && key.text() != "exclude");
}

/// Unlike Token's own look-up this minds case: `Include` is an axis.
const Token& rules_of(const Token& matrix, std::string_view name) {
  static const Token none;
  for (const auto& [key, value] : matrix.entries()) {
    if (key.is_string() && key.text() == name) return value;
  }
  return none;
}

/// Whether each leaf of `pattern` is `==` to what `value` has in the same place.
bool matches(const Value& pattern, const Value& value) {
  if (pattern.is_primitive()) return loosely_equal(pattern, value);
  for (std::size_t at = 0; at < pattern.array().size(); ++at) {
    if (!matches(pattern.array()[at], at < value.array().size() ? value.array()[at] : Value())) return false;
  }
  return std::ranges::all_of(pattern.object(),
                             [&](const auto& member) { return matches(member.second, value[member.first]); });
}

void collect_leaves(const Value& value, std::vector<std::string>& leaves) {
  if (value.is_primitive() && !value.to_string().empty()) leaves.push_back(value.to_string());
  for (const Value& item : value.array()) collect_leaves(item, leaves);
  for (const auto& [key, member] : value.object()) collect_leaves(member, leaves);
}

Combination combination_of(Value matrix) {
  std::vector<std::string> leaves;
  collect_leaves(matrix, leaves);
  return {std::move(matrix), join(leaves, ", ")};
}

void check_axes(const Token& matrix, Problems& problems) {
  if (!matrix.is_mapping()) return;
  bool has_axis = false;
  for (const auto& [key, values] : matrix.entries()) {
    if (!is_axis(key)) continue;
    has_axis = true;
    if (values.is_sequence() && values.items().empty()) {
      problems.add(values.position(), fmt::format("Matrix vector '{}' does not contain any values", key.text()),
                   "give it one, or skip the job with an 'if'");
    }
  }
  const Token& include = rules_of(matrix, "include");
  if (!has_axis && !include.is_expression() && include.items().empty()) {
    problems.add(matrix.position(), "Matrix must define at least one vector", "add an axis or an 'include' entry");
  }
}

class MatrixExpander {
 public:
  explicit MatrixExpander(const Token& matrix) : matrix_(matrix) {
    for (const auto& [key, values] : matrix.entries()) {
      if (!is_axis(key)) continue;
      axis_by_name_[key.text()] = axes_.size();
      axes_.push_back({key.text(), to_value(values).array()});
    }
  }

  std::vector<Combination> expand() {
    check();
    if (!axes_.empty()) add_product();
    apply_includes();
    return std::move(combinations_);
  }

 private:
  struct Axis {
    std::string name;
    Array values;
  };
  /// For each axis, the position of one of its values.
  using Choice = std::vector<std::size_t>;
  /// An entry of `exclude`: the pattern for each axis that it names.
  using Exclusion = std::map<std::size_t, Value>;

  void check() const {
    Problems problems;
    check_axes(matrix_, problems);
    for (const Token& entry : rules_of(matrix_, "include").items()) {
      if (entry.entries().empty()) {
        problems.add(entry.position(), "Matrix include mapping does not contain any values", "remove it");
      }
    }
    for (const Token& entry : rules_of(matrix_, "exclude").items()) {
      if (entry.entries().empty())
        problems.add(entry.position(), "Matrix exclude filter must not be empty", "remove it");
      for (const auto& [key, value] : entry.entries()) {
        if (axis_by_name_.contains(key.text())) continue;
        problems.add(key.position(),
                     fmt::format("Matrix exclude key '{}' does not match any key within the matrix", key.text()),
                     "name an axis");
      }
    }
    problems.throw_if_any();
  }

  [[noreturn]] void fail_too_large(std::string cause) const {
    throw MatrixTooLarge({Problem{matrix_.position(), std::move(cause), "split it between several jobs"}});
  }

  void check_count(std::size_t jobs) const {
    if (jobs <= max_matrix_jobs) return;
    fail_too_large(fmt::format("The matrix gives more than the {} jobs that one may have", max_matrix_jobs));
  }

  void spend(std::size_t comparisons) {
    comparisons_ += comparisons;
    if (comparisons_ > max_matrix_comparisons) fail_too_large("The matrix has too many combinations to try");
  }

  /// Those that look at earlier axes come first, as they rule out the most at once.
  std::vector<Exclusion> exclusions() const {
    std::vector<Exclusion> result;
    for (const Token& entry : rules_of(matrix_, "exclude").items()) {
      Exclusion& exclusion = result.emplace_back();
      for (const auto& [key, pattern] : entry.entries()) exclusion[axis_by_name_.at(key.text())] = to_value(pattern);
    }
    std::ranges::sort(result, {}, [](const Exclusion& exclusion) { return exclusion.rbegin()->first; });
    return result;
  }

  /// Counts like an odometer, jumping over all that an exclusion rules out, so that a large product costs little.
  std::vector<Choice> surviving_choices() {
    const std::vector<Exclusion> excluded = exclusions();
    std::vector<Choice> survivors;
    Choice choice(axes_.size());
    const auto applies = [&](const Exclusion& exclusion) {
      spend(exclusion.size());
      return std::ranges::all_of(exclusion, [&](const auto& test) {
        return matches(test.second, axes_[test.first].values[choice[test.first]]);
      });
    };
    for (;;) {
      const auto exclusion = std::ranges::find_if(excluded, applies);
      if (exclusion == excluded.end()) survivors.push_back(choice);
      check_count(survivors.size());
      std::size_t axis = exclusion == excluded.end() ? axes_.size() - 1 : exclusion->rbegin()->first;
      for (; ++choice[axis] == axes_[axis].values.size(); --axis) {
        if (axis == 0) return survivors;
        choice[axis] = 0;
        if (exclusion != excluded.end()) spend(1);
      }
    }
  }

  void add_product() {
    for (const Choice& choice : surviving_choices()) {
      Object members;
      for (std::size_t axis = 0; axis < axes_.size(); ++axis)
        members.set(axes_[axis].name, axes_[axis].values[choice[axis]]);
      combinations_.push_back(combination_of(std::move(members)));
    }
  }

  void apply_includes() {
    std::vector<Object> extended;
    for (const Combination& combination : combinations_) extended.push_back(combination.matrix.object());
    const Value includes = to_value(rules_of(matrix_, "include"));
    for (const Value& entry : includes.array()) {
      Object on_axes;
      Object extras;
      for (const auto& [key, value] : entry.object()) (axis_by_name_.contains(key) ? on_axes : extras).set(key, value);
      const Value filter = on_axes;
      bool matched = false;
      for (std::size_t index = 0; index < extended.size(); ++index) {
        if (!matches(filter, combinations_[index].matrix)) continue;
        matched = true;
        for (const auto& [key, value] : extras) extended[index].set(key, value);
      }
      if (matched) continue;
      for (const auto& [key, value] : extras) on_axes.set(key, value);
      combinations_.push_back(combination_of(std::move(on_axes)));
      check_count(combinations_.size());
    }
    for (std::size_t index = 0; index < extended.size(); ++index)
      combinations_[index].matrix = std::move(extended[index]);
  }

  const Token& matrix_;
  std::vector<Axis> axes_;
  IgnoreCaseMap<std::size_t> axis_by_name_;
  std::size_t comparisons_ = 0;
  std::vector<Combination> combinations_;
};

}  // namespace

Value Strategy::context(std::size_t index) const {
  return Object{{"fail-fast", fail_fast},
                {"job-index", static_cast<double>(index)},
                {"job-total", static_cast<double>(combinations.size())},
                {"max-parallel", static_cast<double>(max_parallel)}};
}

Shape strategy_shape() {
  using namespace shapes;
  const Shape rules = sequence_of(mapping_of(anything()));
  const Shape matrix = record({{"include", rules}, {"exclude", rules}}).with_other_keys(sequence_of(anything()));
  return record({{"fail-fast", boolean()}, {"max-parallel", number()}, {"matrix", matrix}});
}

void check_strategy(const Token& strategy, Problems& problems) {
  if (has_expression(strategy["matrix"])) return check_axes(strategy["matrix"], problems);
  if (!strategy.has("matrix")) return;
  try {
    MatrixExpander(strategy["matrix"]).expand();
  } catch (const TemplateError& error) {
    problems.add_all(error);
  }
}

Strategy evaluate_strategy(const Token& strategy, const Scope& scope) {
  static const Shape shape = strategy_shape();
  const Token evaluated = strategy.is_null() ? strategy : evaluate_as(strategy, shape, scope);
  Strategy result;
  if (evaluated.has("fail-fast")) result.fail_fast = evaluated["fail-fast"].value().boolean();
  if (evaluated.has("matrix")) result.combinations = MatrixExpander(evaluated["matrix"]).expand();
  if (result.combinations.empty()) result.combinations.emplace_back();
  const double max_parallel = evaluated["max-parallel"].value().number();
  result.max_parallel =
      max_parallel >= 1 ? static_cast<std::size_t>(std::min(max_parallel, 1e9)) : result.combinations.size();
  return result;
}

}  // namespace harrier::workflow
