#pragma once

#include <string_view>

namespace harrier {

/// Harrier's own version; not the runner version that it reports to GitHub.
std::string_view harrier_version();

}  // namespace harrier
