#pragma once

#include <string>

#include "base/async/async.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace harrier::container {

struct Credentials {
  std::string username;
  std::string password;
  std::string identity_token;

  bool empty() const { return username.empty() && password.empty() && identity_token.empty(); }
};

/// What `docker pull` would log in to `server` with: from config.json in DOCKER_CONFIG or ~/.docker, and the credential
/// helpers that it names. `server` is a host, or the URL of the engine's default registry. Throws Error.
Task<Credentials> stored_credentials(std::string server, StringMap environment);

/// What a step's `docker login` wrote under `home`. No helper is asked: a job must not choose what the runner starts.
Credentials login_of_steps(const fs::path& home, std::string_view server);

}  // namespace harrier::container
