#pragma once

#include "base/os/files.hpp"
#include "base/text/json_fwd.hpp"
#include "base/text/text.hpp"

// What the `docker` client would read, if it ran with these variables.
namespace harrier::container {

/// DOCKER_CONFIG, or ~/.docker.
fs::path client_folder(const StringMap& environment);
/// Its config.json; null if there is none. Throws Error.
Json read_client_config(const StringMap& environment);

struct ClientsContext {
  std::string name;
  /// Empty if there is no such context.
  std::string host;
  bool skips_verifying = false;
  fs::path tls_folder;
};

/// That of DOCKER_CONTEXT or `docker context use`; nothing for the default one.
std::optional<ClientsContext> chosen_context(const StringMap& environment);

/// Whether that context names another engine than the one at this EngineAddress::text().
bool follows_context_elsewhere(const StringMap& environment, const std::string& address);

/// What `proxies` gives containers and builds on the engine at this EngineAddress::text(), in both letter cases.
StringMap client_proxies(const StringMap& environment, const std::string& address);

}  // namespace harrier::container
