#pragma once

#include <string>

#include "hub/runs/submission.hpp"
#include "hub/store/storage.hpp"
#include "workflow/value.hpp"

namespace harrier::hub {

/// The `github` context of a run, with as much of `event`'s payload as one commit can give.
workflow::Value github_context(const Submission& submission, const std::string& event, const RunNumbers& numbers,
                               const std::string& origin);

}  // namespace harrier::hub
