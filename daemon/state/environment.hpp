#pragma once

#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace harrier::daemon {

/// The daemon's variables with the state folder's `.env` and `.path`, for two kinds of process.
struct Environment {
  /// Throws Error.
  static Environment read(const fs::path& state_folder);
  /// Takes out of `for_harrier` whatever lies in a folder that a job can write into, though root alone owns it.
  void withhold_from_harrier(const fs::path& folder);

  StringMap for_steps;
  /// For workers, and for whatever else runs with the daemon's rights. `.env` is written for steps and may name what
  /// jobs can write, as `LD_LIBRARY_PATH` does. So of that file only the variables that Harrier itself needs are here,
  /// and of the PATH only the folders that no job can change.
  StringMap for_harrier;
};

/// Applies a `.env`, given as it was saved. A bare `NAME=` unsets its variable.
void apply_env_file(std::string_view bytes, StringMap& environment);

/// Applies the `.path` and the `.env` of one runner's folder to what its steps start from. `own` gets what they set.
void apply_runner_files(const fs::path& folder, StringMap& for_steps, StringMap& own);

/// For proxies and certificates.
bool is_network_setting(std::string_view name);
/// As official runners are made to share a host.
bool pins_devices(std::string_view name);
/// By any of the variables that the official runner reads for it; empty if none is set.
std::string tool_cache_named_in(const StringMap& variables);
inline constexpr std::string_view started_hook_variable = "ACTIONS_RUNNER_HOOK_JOB_STARTED";
inline constexpr std::string_view completed_hook_variable = "ACTIONS_RUNNER_HOOK_JOB_COMPLETED";

}  // namespace harrier::daemon
