#pragma once

#include <string_view>

namespace harrier::executors {

/// `harrier.exe --trial KIND` tries to pass one limit, for try_isolation().
inline constexpr std::string_view trial_flag = "--trial";
/// Returns the exit code: 0 if the limit held.
int run_trial(std::string_view kind);

}  // namespace harrier::executors
