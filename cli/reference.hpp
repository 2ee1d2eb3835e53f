#pragma once

#include "cli/commands.hpp"

namespace harrier::cli {

/// The text of docs/reference.md: every key that the configuration accepts, and every flag that these declare.
std::string reference_page(const std::vector<CommandEntry>& commands);

}  // namespace harrier::cli
