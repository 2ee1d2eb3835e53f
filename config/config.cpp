#include "config/config.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/net/certificate_files.hpp"
#include "base/net/http_server.hpp"
#include "base/text/regex.hpp"
#include "base/text/unicode.hpp"
#include "config/section.hpp"
#include "protocol/runner/runner_version.hpp"

namespace harrier::config {
namespace {

bool has_control_character(std::string_view text) {
  return without_control_characters(text) != text;
}

std::optional<std::string> fault_in_cache_name(std::string_view name) {
  if (is_made_of(name, "-_")) return std::nullopt;
  return "a cache's name is 1 to 64 letters, digits, '-' or '_'";
}

DiskLimits read_disks(const Section& disk) {
  disk.allow_keys_of("disk");
  const DiskLimits defaults;
  return {.min_free = disk.size("min_free", defaults.min_free),
          .workspace = disk.size("workspace_limit", defaults.workspace),
          .actions = disk.size("actions_limit", defaults.actions),
          .logs = disk.size("logs_limit", defaults.logs)};
}

std::vector<NamedCache> read_caches(const Section& pool) {
  std::vector<NamedCache> caches;
  for (const Section& section : pool.sections("cache")) {
    section.allow_keys_of("pool.cache");
    NamedCache cache{.name = to_lower(section.text("name", fault_in_cache_name)),
                     .variable = section.text("variable", fault_in_variable),
                     .container_path = section.text("container_path"),
                     .limit = section.size("limit", NamedCache().limit),
                     .goes_whole = section.boolean("whole", NamedCache().goes_whole)};
    if (cache.name.empty()) section.refuse("name", "this cache has no name; add name = \"...\"");
    if (section.has("container_path") && !cache.container_path.is_absolute())
      section.refuse("container_path", "'container_path' must start with /");
    if (std::any_of(caches.begin(), caches.end(), [&](const NamedCache& other) { return other.name == cache.name; }))
      section.refuse("name", fmt::format("two caches of this pool are named '{}'; rename one", cache.name));
    caches.push_back(std::move(cache));
  }
  return caches;
}

link::JobSettings read_jobs(const Section& jobs, const Section& node) {
  jobs.allow_keys_of("jobs");
  link::JobSettings settings{.user = jobs.text("user"),
                             .shared_tool_cache = jobs.path("tool_cache"),
                             .started_hook = jobs.path("started_hook"),
                             .completed_hook = jobs.path("completed_hook"),
                             .allow_daemons = jobs.boolean("allow_daemons", link::JobSettings().allow_daemons)};
  for (const auto& [key, value] : node.table()) {
    const std::int64_t major = parse_integer(key.str()).value_or(0);
    if (major < 1 || major > 999) {
      node.refuse(key.source(),
                  fmt::format("'{}' is no major version of Node; write 24 = \"/path/to/node\"", key.str()));
    }
    settings.node[static_cast<int>(major)] = node.path(key.str());
  }
  return settings;
}

WebSettings read_web(const Section& web) {
  web.allow_keys_of("web");
  return {web.text("listen", fault_in<ListenAddress>), web.texts("hosts"), web.text("notice")};
}

Pool read_pool(const Section& section, const Config& config) {
  const Pool& defaults = config.default_pool;
  const std::vector<Pool>& earlier = config.pools;
  section.allow_keys_of("pool");
  const Pool usual;
  Pool pool{.name = section.text("name", fault_in_name),
            .labels = section.texts("labels", fault_in_label),
            .runners = section.integer("runners", usual.runners, 0, max_runners_in_pool),
            .default_labels = section.boolean("default_labels", usual.default_labels),
            .ephemeral = section.boolean("ephemeral", usual.ephemeral),
            .runner_group = section.text("runner_group"),
            .devices = read_device_request(section, defaults.devices.visible_devices),
            .confinement = read_confinement(section.section("isolation"), defaults.confinement),
            .docker = read_docker(section.section("docker"), defaults.docker),
            .caches = read_caches(section)};
  pool.wants_hardware_labels = section.boolean("hardware_labels", pool.default_labels);
  pool.most_failures = section.integer("withdraw_after_failures", defaults.most_failures, 0, max_failures_in_a_row);
  pool.server = read_server_name(section, config);
  read_team_keys(section, pool);
  pool.warm = read_warm_starts(section, pool.docker);
  read_on_demand(section, pool);
  const toml::source_region& where = section.table().source();
  if (pool.name.empty()) section.refuse(where, "this pool has no name; add name = \"...\"");
  if (pool.all_labels().empty())
    section.refuse(where, "this pool has no label at all; add labels, or keep the default ones");
  if (std::any_of(earlier.begin(), earlier.end(), [&](const Pool& other) { return iequals(other.name, pool.name); })) {
    section.refuse("name", fmt::format("two pools are named '{}'; rename one", pool.name));
  }
  return pool;
}

/// toml++ recurses for each part of a dotted key, with no limit.
void refuse_deep_keys(std::string_view text, const Section& top) {
  static const Regex many_parts(R"((?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32})");
  const std::string valid = repair_utf8(text);
  std::size_t place = 0;
  try {
    const std::optional<Regex::Groups> found = many_parts.search(valid);
    if (!found) return;
    place = found->front().data() - valid.data();
  } catch (const RegexTooCostly&) {
    // No configuration looks like that.
  }
  const auto line = 1 + std::ranges::count(std::string_view(valid).substr(0, place), '\n');
  top.refuse(toml::source_region{.begin = {static_cast<toml::source_index>(line), 1}},
             "a key has more than 32 dotted parts, which none of Harrier's has; remove it");
}

std::string read_users_file(const fs::path& file) {
  try {
    return read_file(file, max_config_bytes);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace

std::vector<std::string> Pool::all_labels() const {
  std::vector<std::string> all = default_labels ? protocol::default_labels() : std::vector<std::string>();
  all.insert(all.end(), labels.begin(), labels.end());
  for (const std::string& label : hardware_labels) {
    if (std::ranges::none_of(all, [&label](const std::string& other) { return iequals(label, other); }))
      all.push_back(label);
  }
  return all;
}

bool Pool::takes(const std::vector<std::string>& wanted_labels, std::string_view group) const {
  const std::vector<std::string> own = all_labels();
  const auto is_own = [&](const std::string& wanted) {
    return std::any_of(own.begin(), own.end(), [&](const std::string& label) { return iequals(label, wanted); });
  };
  return runners > 0 && (group.empty() || iequals(group, runner_group.empty() ? "Default" : runner_group)) &&
         std::all_of(wanted_labels.begin(), wanted_labels.end(), is_own);
}

std::vector<const Pool*> Config::all_pools() const {
  std::vector<const Pool*> all{&default_pool};
  for (const Pool& pool : pools) all.push_back(&pool);
  return all;
}

const Pool* Config::pool_for(const std::vector<std::string>& labels, std::string_view group) const {
  const auto found =
      std::find_if(pools.begin(), pools.end(), [&](const Pool& pool) { return pool.takes(labels, group); });
  return found == pools.end() ? nullptr : &*found;
}

Config parse_config(std::string_view bytes, const fs::path& file) {
  toml::table table;
  const Section top(table, file);
  try {
    const std::string text = replace_all(replace_all(decode_text_file(bytes), "\r\n", "\n"), "\r", "\n");
    refuse_deep_keys(text, top);
    table = toml::parse(text);
  } catch (const toml::parse_error& error) {
    const bool is_backslash =
        contains(error.description(), "escape sequence") || contains(error.description(), "unicode scalar");
    top.refuse(error.source(), fmt::format("this is not valid TOML ({}){}{}", error.description(),
                                           is_backslash ? "; " : "", is_backslash ? backslash_advice : ""));
  }
  top.allow_keys_of("");
  const Section jobs = top.section("jobs");
  const Section metrics = top.section("metrics");
  metrics.allow_keys_of("metrics");
  Config config{.jobs = read_jobs(jobs, top.section("node")),
                .user_per_runner =
                    jobs.has("user_per_runner") ? std::optional(jobs.boolean("user_per_runner", false)) : std::nullopt,
                .default_pool = {.devices = read_device_request(jobs, devices::Request().visible_devices),
                                 .confinement = read_confinement(top.section("isolation"), {}),
                                 .docker = read_docker(top.section("docker"), {}),
                                 .caches = read_caches(jobs)},
                .hardware = read_hardware(top),
                .disks = read_disks(top.section("disk")),
                .metrics_listen = metrics.text("listen", fault_in<ListenAddress>)};
  config.default_pool.most_failures = jobs.integer("withdraw_after_failures", 0, 0, max_failures_in_a_row);
  config.workers = {jobs.duration("worker_grace", WorkerLimits().grace),
                    jobs.duration("worker_silence", WorkerLimits().silence)};
  read_servers(top, config);
  read_team_keys(jobs, config.default_pool);
  config.default_pool.warm = read_warm_starts(jobs, config.default_pool.docker);
  config.work_disk = top.section("disk").path("work_folder");
  top.section("history").allow_keys_of("history");
  config.history_limit = top.section("history").integer("jobs", config.history_limit, 0, max_history_limit);
  config.web = read_web(top.section("web"));
  int runners = 0;
  for (const Section& section : top.sections("pool")) {
    const Pool& pool = config.pools.emplace_back(read_pool(section, config));
    runners += pool.on_demand ? 0 : pool.runners;
    if (runners > max_runners)
      section.refuse("runners", fmt::format("one daemon serves at most {} runners; ask for fewer", max_runners));
  }
  follow_docker_groups(top, config);
  return config;
}

Config load_config(const fs::path& file) {
  return parse_config(read_users_file(file), file);
}

bool is_made_of(std::string_view text, std::string_view punctuation) {
  const auto is_allowed = [&](unsigned char c) {
    return std::isalnum(c) != 0 || contains(punctuation, std::string(1, c));
  };
  return !text.empty() && text.size() <= 64 && std::all_of(text.begin(), text.end(), is_allowed);
}

std::optional<std::string> fault_in_variable(std::string_view name) {
  if (is_made_of(name, "_") && std::isdigit(name[0]) == 0) return std::nullopt;
  return "a variable's name is 1 to 64 letters, digits or '_', as in \"CCACHE_DIR\"";
}

std::optional<std::string> fault_in_name(std::string_view name) {
  constexpr std::size_t longest = 64;
  if (!name.empty() && name.size() <= longest && !has_control_character(name) &&
      name.find_first_of("\"/:<>\\|*?") == std::string_view::npos) {
    return std::nullopt;
  }
  return fmt::format("the name '{}' is not usable; give 1 to {} characters, none of \" / : < > \\ | * ?",
                     utf16_prefix(name, 2 * longest), longest);
}

std::optional<std::string> fault_in_label(std::string_view label) {
  constexpr std::size_t longest = 256;
  if (!label.empty() && label.size() <= longest && !has_control_character(label) && !contains(label, ","))
    return std::nullopt;
  return fmt::format("the label '{}' is not usable; give 1 to {} characters with no comma",
                     utf16_prefix(label, longest), longest);
}

std::optional<std::string> fault_in_runner_version(std::string_view version) {
  if (protocol::is_version_number(version) || iequals(version, protocol::latest_runner_version)) return std::nullopt;
  return fmt::format("'{}' is no runner version; give 'latest', or three numbers such as {}", version,
                     protocol::default_runner_version);
}

std::string read_token_file(const fs::path& file) {
  std::string token(trim(decode_text_file(read_users_file(file))));
  if (token.empty() || has_control_character(token))
    throw UsageError("{} must hold the token alone, on one line", file.string());
  return token;
}

std::string read_ca_file(const fs::path& file) {
  if (file.empty()) return {};
  std::string pem = decode_text_file(read_users_file(file));
  if (count_certificates(pem) == 0)
    throw UsageError("{} holds no certificate; give the CA's certificate in PEM form", file.string());
  if (contains(pem, "PRIVATE KEY"))
    throw UsageError("{} holds a private key, which jobs would see; give the certificate alone", file.string());
  return pem + '\n';
}

}  // namespace harrier::config
