#pragma once

#include <string_view>

namespace harrier::executors {

/// A keeper is `harrier.exe --keep PROGRAM DIRECTORY ARGUMENT_LINE`, with the step's variables and its three streams.
/// Its fourth descriptor is its socket.
inline constexpr std::string_view keeper_flag = "--keep";

}  // namespace harrier::executors
