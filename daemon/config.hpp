#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "protocol/worker_link.hpp"

namespace harrier::daemon {

inline constexpr std::string_view default_config_file = "/etc/harrier/harrier.toml";
inline constexpr std::size_t max_config_bytes = 1 << 20;
inline constexpr int max_runners_in_pool = 1000;

/// Runners of one kind.
struct Pool {
  std::string name;
  std::vector<std::string> labels;
  int runners = 1;
  bool default_labels = true;
  bool ephemeral = false;
  /// Empty means the default group.
  std::string runner_group;

  /// Its own labels, after `self-hosted`, `Linux` and the architecture unless those are turned off.
  std::vector<std::string> all_labels() const;
  /// Whether GitHub would route a job that asks for these here. An empty `group` is any.
  bool takes(const std::vector<std::string>& wanted_labels, std::string_view group = {}) const;
};

struct GitHubSettings {
  std::string url;
  fs::path token_file;
  fs::path ca_file;
  /// Empty means the default.
  std::string runner_version;
};

struct Config {
  GitHubSettings github;
  protocol::JobSettings jobs;
  std::vector<Pool> pools;

  /// The first pool that takes such a job; null if none does.
  const Pool* pool_for(const std::vector<std::string>& labels, std::string_view group = {}) const;
};

/// Relative paths in it start at the file's folder. Throws a UsageError that names the file, line and column.
Config parse_config(std::string_view bytes, const fs::path& file);
Config load_config(const fs::path& file);

/// These say what is wrong with a value, or nothing.
std::optional<std::string> fault_in_name(std::string_view name);
std::optional<std::string> fault_in_label(std::string_view label);
std::optional<std::string> fault_in_runner_version(std::string_view version);

/// A token as it was saved, without the white space around it. Throws UsageError.
std::string read_token_file(const fs::path& file);
/// The PEM text of a file of CA certificates; empty for an empty path. Throws UsageError.
std::string read_ca_file(const fs::path& file);

}  // namespace harrier::daemon
