#pragma once

#include "base/os/host.hpp"
#include "cli/runners/import_service.hpp"
#include "config/config.hpp"
#include "daemon/state/state_folder.hpp"

// Finds what an official runner's jobs had. They could write to its folder, so nothing in there is believed that would
// give them more than they had.
namespace harrier::cli {

struct OldRunner {
  /// With no link in it.
  fs::path folder;
  /// The bytes of its files, by name.
  StringMap files;
  std::optional<OldService> service;
};

struct OldUser {
  User user;
  /// How that is known.
  std::string source;
};

/// `named` is that of --user, or empty. Throws UsageError if the user cannot be told.
OldUser find_old_user(const OldRunner& old, const std::string& named);

/// `others` are the runners that stay registered here. Adds to `notes` what cannot be kept, and why.
daemon::OldSetup find_old_setup(const OldRunner& old, const User& user, const StringMap& variables,
                                const std::vector<daemon::StoredRunner>& others, std::vector<std::string>& notes);

/// What the runner's jobs keep under this configuration, and how to choose otherwise.
std::vector<std::string> describe_old_setup(const daemon::StoredRunner& runner, const OldUser& user,
                                            const config::Config& config);

/// The copy of the runner's key in its old folder, which Harrier does not need.
fs::path old_key_file(const daemon::OldSetup& setup);

}  // namespace harrier::cli
