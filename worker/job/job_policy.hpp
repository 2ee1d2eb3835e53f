#pragma once

#include "link/job_policy.hpp"
#include "workflow/value.hpp"

namespace harrier::worker {

/// Why the policy refuses a job with this `github` context, with the rule's name; empty if it may run.
std::string find_refusal(const link::JobPolicy& policy, const workflow::Value& github);

}  // namespace harrier::worker
