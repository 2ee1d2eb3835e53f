#pragma once

#include <optional>

#include "protocol/runner/session.hpp"

namespace harrier::protocol {

/// Answers a ConfigRefresh: sends the server the settings or the credentials in the form of the official runner's
/// files, and takes what it sends back. Nothing if they are unchanged. Throws ServiceError.
Task<std::optional<Registration>> refresh_config(Connection connection, Registration registration, ConfigRefresh asked);

}  // namespace harrier::protocol
