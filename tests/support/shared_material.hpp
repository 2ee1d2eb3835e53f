#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace harrier::testing {

/// `name` inside the folder of public test material beside the checkout, if that is there.
/// Without it a test skips; in CI, where none may skip, this records a failure as well.
std::optional<std::filesystem::path> shared_material(std::string_view name);

}  // namespace harrier::testing
