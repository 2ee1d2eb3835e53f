#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/runner/registrar.hpp"

namespace harrier::protocol {

/// Stands for whatever release the server has as its newest.
inline constexpr std::string_view latest_runner_version = "latest";

/// As in "2.338.2".
bool is_version_number(std::string_view text);
/// Compares number by number; a part that is missing or no number counts as zero.
bool is_older_version(std::string_view left, std::string_view right);
std::string newer_version(std::string_view left, std::string_view right);

/// The newest release of actions/runner. With an access token or an App it is the one that the server offers at
/// `url`, which new releases reach in stages; else the newest that is published. Throws ServiceError.
Task<std::string> look_up_newest_release(Connection connection, GitHubUrl url, std::optional<AdminToken> token);

}  // namespace harrier::protocol
