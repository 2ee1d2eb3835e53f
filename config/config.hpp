#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "container/settings.hpp"
#include "devices/settings.hpp"
#include "executors/confinement.hpp"
#include "link/worker_link.hpp"

namespace harrier::config {

inline constexpr std::size_t max_config_bytes = 1 << 20;
inline constexpr int max_runners_in_pool = 1000;
inline constexpr int max_runners = 10'000;
inline constexpr int max_failures_in_a_row = 1000;
inline constexpr int max_history_limit = 10'000'000;
inline constexpr int max_devices_in_lease = 256;

/// A folder that a pool's jobs find as the last one left it.
struct NamedCache {
  std::string name;
  /// Steps find the folder in this variable, beside HARRIER_CACHE_NAME.
  std::string variable;
  /// Where containers have it; empty means the same path as on the host.
  fs::path container_path;
  /// Zero means none.
  std::uint64_t limit = 0;
  bool goes_whole = false;
};

/// What the host keeps so that a pool's later jobs start sooner. The limits are in bytes, and zero turns one off.
struct WarmStarts {
  std::uint64_t git_limit = 0;
  std::uint64_t cache_limit = 0;
  std::vector<std::string> images;
  /// Zero means none here.
  std::uint64_t image_limit = std::uint64_t{100} << 30;
  Duration image_refresh = std::chrono::hours(6);
};

/// Of a pool whose runners are made for the jobs that wait.
struct DemandSettings {
  /// Empty means HOST-POOL.
  std::string scale_set;
  Duration idle_limit = std::chrono::minutes(5);
  /// How long a job lets smaller ones go first.
  Duration patience = std::chrono::minutes(5);
  /// Whether `runners` is as many as the devices allow.
  bool fills_host = false;
};

struct SlurmSettings {
  std::string partition;
  std::string gres;
  std::string time;
  /// Empty means the daemon's own.
  std::string user;
  std::vector<std::string> options;
  /// These are paths on the nodes. An empty `program` is this one's path.
  fs::path program;
  fs::path config;
  fs::path log_folder;
};

/// Runners of one kind.
struct Pool {
  std::string name;
  std::vector<std::string> labels;
  int runners = 1;
  bool default_labels = true;
  bool ephemeral = false;
  /// Empty means the default group.
  std::string runner_group;
  devices::Request devices;
  executors::Confinement confinement;
  container::Settings docker;
  std::vector<NamedCache> caches;
  /// Then `runners` is the most that exist at once.
  bool on_demand = false;
  DemandSettings demand;
  std::optional<SlurmSettings> slurm;
  /// A runner is withdrawn when so many of its jobs in a row have failed. Zero means never.
  int most_failures = 0;
  /// Empty means `[github]`.
  std::string server;
  link::JobPolicy policy;
  link::PoolGrants grants;
  WarmStarts warm;
  bool wants_hardware_labels = true;
  /// These two are set once the host has been examined. Without its hardware, the labels are incomplete.
  std::vector<std::string> hardware_labels;
  bool lacks_its_hardware = false;

  /// Its own labels and its hardware's, after `self-hosted`, `Linux` and the architecture unless those are turned off.
  std::vector<std::string> all_labels() const;
  /// Whether GitHub would route a job that asks for these here. An empty `group` is any.
  bool takes(const std::vector<std::string>& wanted_labels, std::string_view group = {}) const;
};

struct GitHubSettings {
  /// Empty for `[github]`.
  std::string name;
  std::string url;
  fs::path token_file;
  std::string app_id;
  fs::path app_key_file;
  fs::path ca_file;
  /// Empty means the default.
  std::string runner_version;

  bool is_at(std::string_view other_url) const;
};

struct WebSettings {
  /// Empty means that the daemon serves no page.
  std::string listen;
  /// The names that the page is reached by, beside addresses, `localhost` and the host's own.
  std::vector<std::string> hosts;
  std::string notice;

  bool operator==(const WebSettings&) const = default;
};

/// In bytes; zero means no limit.
struct DiskLimits {
  std::uint64_t min_free = std::uint64_t{1} << 30;
  /// Of each runner, between jobs.
  std::uint64_t workspace = 0;
  std::uint64_t actions = std::uint64_t{2} << 30;
  std::uint64_t logs = std::uint64_t{1} << 30;
};

/// How long the daemon bears with a worker before it ends it.
struct WorkerLimits {
  /// Once its job is cancelled, or the server has given that up.
  Duration grace = std::chrono::seconds(15);
  /// While the server still wants the job, it may be silent for this long.
  Duration silence = std::chrono::minutes(5);
};

struct Config {
  GitHubSettings github;
  std::vector<GitHubSettings> servers;
  link::JobSettings jobs;
  /// Whether each runner's steps get a user of their own, with the groups of the job user.
  /// Unset, they do if the job user is the package's.
  std::optional<bool> user_per_runner;
  std::vector<Pool> pools;
  /// The settings of runners that belong to no pool. It has no name.
  Pool default_pool;
  /// Whether one of the stored runners was registered with devices.
  bool has_runners_with_devices = false;
  devices::HostSettings hardware;
  DiskLimits disks;
  WorkerLimits workers;
  /// Empty means that no metrics are served.
  std::string metrics_listen;
  /// Empty means the state folder.
  fs::path work_disk;
  /// The most jobs that the history keeps. Zero turns it off.
  int history_limit = 1'000'000;
  WebSettings web;

  /// With `[github]`, which comes last.
  std::vector<const GitHubSettings*> all_servers() const;
  const GitHubSettings& server_of(const Pool& pool) const;
  /// For a runner that may be registered elsewhere than its pool now says. Either text may be empty.
  const GitHubSettings& server_of(std::string_view pool_name, std::string_view url) const;
  /// With the default one.
  std::vector<const Pool*> all_pools() const;
  /// The first pool that takes such a job; null if none does.
  const Pool* pool_for(const std::vector<std::string>& labels, std::string_view group = {}) const;
};

/// Relative paths in it start at the file's folder. Throws a UsageError that names the file, line and column.
Config parse_config(std::string_view bytes, const fs::path& file);
Config load_config(const fs::path& file);

/// From text such as "500ms", "30s", "5m" or "2h". Nothing for any other, or for more than a year.
std::optional<Duration> parse_duration(std::string_view text);

/// These say what is wrong with a value, or nothing.
std::optional<std::string> fault_in_name(std::string_view name);
std::optional<std::string> fault_in_label(std::string_view label);
std::optional<std::string> fault_in_runner_version(std::string_view version);

/// A token as it was saved, without the white space around it. Throws UsageError.
std::string read_token_file(const fs::path& file);
/// The PEM text of a file of CA certificates; empty for an empty path. Throws UsageError.
std::string read_ca_file(const fs::path& file);

}  // namespace harrier::config
