#pragma once

#include "cli/runners/import_setup.hpp"

namespace harrier::cli {

/// What an official runner's jobs started from: the variables of its service, under those of its `.env`. An empty value
/// unsets its variable.
StringMap old_variables(const OldRunner& old, const User& user);

/// Writes them, with `.path` and `.setup_info`, into the runner's folder. Those that Harrier needs to reach the server
/// also go into the state folder's `.env`, where no value is changed. Returns what to tell the operator, which never
/// includes a value.
std::vector<std::string> import_environment(const OldRunner& old, const StringMap& variables,
                                            const daemon::RunnerFolder& target, const fs::path& state_dir);

}  // namespace harrier::cli
