#pragma once

#include "base/os/files.hpp"

// How the official runner differs between operating systems, as far as an import meets that.
namespace harrier::cli {

/// For the operator.
struct OfficialCommands {
  std::string_view configure;
  std::string_view stop;
  std::string (*uninstall)(const fs::path& folder);
};
const OfficialCommands& official_commands();

/// One of its own programs that runs from that folder.
std::optional<ProcessId> find_official_process(const fs::path& folder);
/// The JSON in the file of its key. Throws UsageError.
std::string reveal_key(const std::string& bytes);

}  // namespace harrier::cli
