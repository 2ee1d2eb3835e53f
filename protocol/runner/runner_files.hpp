#pragma once

#include <array>

#include "base/text/text.hpp"
#include "protocol/runner/registration.hpp"

namespace harrier::protocol {

/// Where the official runner keeps its registration. A JIT configuration holds the same files.
inline constexpr std::array runner_file_names{".runner", ".runner_migrated", ".credentials", ".credentials_migrated",
                                              ".credentials_rsaparams"};

/// `files` has the bytes of those that exist, by name. Throws an Error that starts with "its" and quotes nothing.
Registration parse_runner_files(const StringMap& files);

}  // namespace harrier::protocol
