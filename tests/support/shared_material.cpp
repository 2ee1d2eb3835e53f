#include "tests/support/shared_material.hpp"

#include <gtest/gtest.h>

#include <cstdlib>

namespace harrier::testing {

std::optional<std::filesystem::path> shared_material(std::string_view name) {
  std::filesystem::path path = std::filesystem::absolute("../shared") / name;
  if (std::filesystem::exists(path)) return path;
  if (std::getenv("HARRIER_NO_SKIPS") != nullptr) ADD_FAILURE() << path << " is missing, and no test may skip";
  return std::nullopt;
}

}  // namespace harrier::testing
