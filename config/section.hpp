#pragma once

#include <toml++/toml.h>

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "config/config.hpp"

namespace harrier::config {

inline constexpr std::string_view backslash_advice = "put a path with backslashes in single quotes, as in 'C:\\tools'";

/// One table of the configuration file. Keys ignore letter case. Every fault is a UsageError that names its place.
class Section {
 public:
  /// Says what is wrong with a value, or nothing.
  using Check = std::optional<std::string> (*)(std::string_view);

  Section(const toml::table& table, fs::path file) : table_(table), file_(std::move(file)) {}

  /// Refuses any key that this table of config/keys.cpp lacks.
  void allow_keys_of(std::string_view table) const;
  const toml::node* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }

  /// These are empty for a key that is absent.
  std::string text(std::string_view name, Check check = nullptr) const;
  std::vector<std::string> texts(std::string_view name, Check check = nullptr) const;
  /// Absolute; a relative one starts at the file's folder.
  fs::path path(std::string_view name) const;
  std::vector<fs::path> paths(std::string_view name) const;
  Section section(std::string_view name) const;
  std::vector<Section> sections(std::string_view name) const;

  bool boolean(std::string_view name, bool fallback) const;
  int integer(std::string_view name, int fallback, int least, int most) const;
  double number(std::string_view name, double fallback, double least, double most) const;
  /// In bytes, from text such as "512M" or "1.5 GiB"; the units are powers of 1,024.
  std::uint64_t size(std::string_view name, std::uint64_t fallback) const;
  /// From text such as "500ms", "30s", "5m" or "2h".
  Duration duration(std::string_view name, Duration fallback) const;
  /// The one of `choices` that the value names.
  std::string choice(std::string_view name, const std::vector<std::string>& choices, std::string_view fallback) const;

  const toml::table& table() const { return table_; }
  [[noreturn]] void refuse(const toml::source_region& where, std::string_view why) const;
  /// At the key's value, or at the table if the key is absent.
  [[noreturn]] void refuse(std::string_view name, std::string_view why) const;

 private:
  std::string text_of(const toml::node& node, std::string_view name, Check check) const;

  const toml::table& table_;
  fs::path file_;
};

/// `[docker]`, or a pool's `[pool.docker]` over what `[docker]` says.
container::Settings read_docker(const Section& docker, container::Settings inherited);
/// The `warm` of a pool or of `[jobs]`, whose Docker settings are `docker`.
WarmStarts read_warm_starts(const Section& pool, const container::Settings& docker);
/// `[isolation]`, or a pool's `[pool.isolation]` over what `[isolation]` says.
executors::Confinement read_confinement(const Section& isolation, executors::Confinement inherited);
/// `[[device]]`, `[discovery]` and `[health]`.
devices::HostSettings read_hardware(const Section& top);
/// The keys `devices`, `select` and `visible_devices` of a pool or of `[jobs]`. Only the last is inherited.
devices::Request read_device_request(const Section& pool, devices::VisibleDevices inherited);

/// The keys of a pool, or of `[jobs]`, that say which jobs run and what they get.
void read_team_keys(const Section& section, Pool& pool);
/// Where one pool has the group `docker`, only such pools' steps may use the engine, unless the file says otherwise.
void follow_docker_groups(const Section& top, Config& config);
/// `[github]` and `[[server]]`.
void read_servers(const Section& top, Config& config);
/// The name of the pool's server, as that spells it.
std::string read_server_name(const Section& pool, const Config& config);

/// For a value that `Parsed::parse` must take.
template <typename Parsed>
std::optional<std::string> fault_in(std::string_view text) {
  try {
    Parsed::parse(text);
    return std::nullopt;
  } catch (const UsageError& error) {
    return error.what();
  }
}
std::optional<std::string> fault_in_variable(std::string_view name);
/// Whether it is 1 to 64 letters, digits and characters of `punctuation`.
bool is_made_of(std::string_view text, std::string_view punctuation);

/// The keys of a pool that make it an on-demand one, and `[pool.slurm]`.
void read_on_demand(const Section& section, Pool& pool);

}  // namespace harrier::config
