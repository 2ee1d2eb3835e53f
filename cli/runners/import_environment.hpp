#pragma once

#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace harrier::cli {

/// Adds an official runner's `.env`, `.path` and `.setup_info`, given by name in `files`, to those of the state folder.
/// Every runner of the host shares these, so nothing that they hold is changed. Returns what to tell the operator,
/// which never includes a value.
std::vector<std::string> import_environment(const StringMap& files, const fs::path& state_dir);

}  // namespace harrier::cli
