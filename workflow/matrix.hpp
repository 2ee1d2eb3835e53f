#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "workflow/template.hpp"

namespace harrier::workflow {

class Problems;
struct Shape;

inline constexpr std::size_t max_matrix_jobs = 256;
/// A bound on the work that `exclude` may cause.
inline constexpr std::size_t max_matrix_comparisons = 1'000'000;

/// A matrix that is past a limit.
class MatrixTooLarge : public TemplateError {
 public:
  using TemplateError::TemplateError;
};

struct Combination {
  /// The `matrix` context: null for a job that has no matrix.
  Value matrix;
  /// The values that tell it apart, for the job's name: "3.12, arm64".
  std::string summary;
};

struct Strategy {
  bool fail_fast = true;
  std::size_t max_parallel = 1;
  /// At least one.
  std::vector<Combination> combinations;

  /// The `strategy` context of one of them.
  Value context(std::size_t index) const;
};

Shape strategy_shape();
/// Reports what is wrong whatever the expressions of a job's `strategy` will yield.
void check_strategy(const Token& strategy, Problems& problems);
/// A null token gives one combination. Throws TemplateError.
Strategy evaluate_strategy(const Token& strategy, const Scope& scope);

}  // namespace harrier::workflow
