#pragma once

#include <string>
#include <vector>

#include "workflow/problems.hpp"
#include "workflow/step.hpp"

namespace harrier::workflow {

/// The steps of a job or composite action, from a sequence that read_template() has checked.
std::vector<Step> read_steps(const Token& sequence, Problems& problems);

/// An `if`, with or without `${{ }}`, as the expression to evaluate.
std::string read_condition(const Token& token, const Scope& allowed, Problems& problems);

/// Reports an id of a job or step that is malformed or reserved.
void check_id(const Token& id, Problems& problems);

}  // namespace harrier::workflow
