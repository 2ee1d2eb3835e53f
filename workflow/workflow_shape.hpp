#pragma once

#include "workflow/shape.hpp"

namespace harrier::workflow {

/// Every key of a workflow file, and what its expressions may name.
const Shape& workflow_shape();
/// What a job's `if` may name.
const Scope& job_condition_names();

}  // namespace harrier::workflow
