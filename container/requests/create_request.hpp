#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/text/json_fwd.hpp"
#include "base/text/text.hpp"
#include "container/settings.hpp"

// The body of the engine's /containers/create, from the flags of `docker create`. All of these throw Error.
namespace harrier::container {

/// What the `docker` client would take from the place where it runs.
struct ClientContext {
  /// For `--env NAME` with no value.
  StringMap environment;
  /// For `--env-file`, `--label-file` and seccomp profiles.
  std::function<std::string(const std::string& path)> read_file;
  /// For a volume whose source begins with a dot.
  fs::path directory;
};

/// Adds the flags to `request`. Those that are no part of the body (`--name`, `--platform` and `--pull`) go under
/// "Client". A flag that cannot be honoured is an error.
void apply_flags(const std::vector<std::string>& words, const ClientContext& client, Json& request);

/// Cuts the words off where `docker create` would take one for the image, and returns the image and its arguments.
std::vector<std::string> take_command(std::vector<std::string>& words);

/// Refuses what `allow_privileged` and `allow_host_mounts` forbid. Call it before the runner's own mounts are added.
/// What lies in `own_folders` may always be mounted.
void enforce_policy(const Settings& policy, const Json& request, const std::vector<fs::path>& own_folders = {});
/// The same for the body of /volumes/create.
void enforce_volume_policy(const Settings& policy, const Json& request, const std::vector<fs::path>& own_folders);

}  // namespace harrier::container
