#pragma once

#include <string_view>

namespace harrier::executors {

/// The step helper's program file.
std::string_view helper_image();
/// The library that the helper needs as a launcher.
std::string_view shim_image();

}  // namespace harrier::executors
