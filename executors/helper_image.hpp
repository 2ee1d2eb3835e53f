#pragma once

#include <string_view>

namespace harrier::executors {

/// The step helper's program file.
std::string_view helper_image();

}  // namespace harrier::executors
