#pragma once

#include <string_view>

#include "base/os/files.hpp"

namespace harrier::executors {

/// The step helper's program file.
std::string_view helper_image();
/// The library that the helper needs as a launcher.
std::string_view shim_image();

/// Creates the folder anew, with the helper in it, and returns the socket there that the helper will connect to.
Fd install_helper(const fs::path& folder);
/// Puts the helper there as a launcher of Node, with its library.
void install_launcher(const fs::path& folder);

}  // namespace harrier::executors
