#include <algorithm>

#include "base/os/accounts.hpp"
#include "config/section.hpp"
#include "workflow/triggers.hpp"

namespace harrier::config {
namespace {

std::optional<std::string> fault_in_repository_rule(std::string_view rule) {
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || contains("-_.*/", std::string(1, c)); };
  const std::vector<std::string_view> parts = split(rule, '/');
  const bool has_shape =
      parts.size() == 2 ? !parts[0].empty() && !parts[1].empty() : parts.size() == 1 && contains(rule, "*");
  if (has_shape && std::ranges::all_of(rule, is_allowed)) return std::nullopt;
  return fmt::format("'{}' can match no repository; write OWNER/NAME or OWNER/*", rule);
}

std::optional<std::string> fault_in_event_rule(std::string_view rule) {
  std::vector<std::string> events = workflow::known_events();
  // GitHub's own runs, such as Dependabot's, have this one. A called workflow has its caller's.
  events.emplace_back("dynamic");
  std::erase(events, "workflow_call");
  if (std::ranges::any_of(events, [&](const std::string& event) { return matches_wildcards(event, to_lower(rule)); }))
    return std::nullopt;
  return fmt::format("'{}' can match no job's event; the nearest is '{}'", rule, nearest_word(rule, events));
}

std::optional<std::string> fault_in_ref_rule(std::string_view rule) {
  const std::string_view head = rule.substr(0, rule.find('*'));
  const bool begins_well = head.starts_with("refs/") || (head != rule && std::string_view("refs/").starts_with(head));
  // Git allows none of these in a ref.
  if (begins_well && !rule.ends_with('/') && rule.find_first_of(" ~^:?[\\") == std::string_view::npos)
    return std::nullopt;
  return fmt::format("'{}' can match no ref; write it in full, as in \"refs/heads/main\" or \"refs/tags/v*\"", rule);
}

std::optional<std::string> fault_in_group(std::string_view name) {
  if (find_group(std::string(name))) return std::nullopt;
  return fmt::format("there is no group named '{}'; create it with groupadd", name);
}

link::JobPolicy read_policy(const Section& pool) {
  const Section allow = pool.section("allow");
  allow.allow_keys_of("pool.allow");
  const auto rules = [&allow](std::string_view key, Section::Check check) {
    std::vector<std::string> patterns = allow.texts(key, check);
    if (allow.has(key) && patterns.empty())
      allow.refuse(key, fmt::format("an empty '{}' can match no job; name some, or remove the key", key));
    return patterns;
  };
  if (pool.duration("max_time", Duration(1)) == Duration())
    pool.refuse("max_time", "no job can end in no time; raise max_time, or remove it");
  return {.repositories = rules("repositories", fault_in_repository_rule),
          .events = rules("events", fault_in_event_rule),
          .refs = rules("refs", fault_in_ref_rule),
          .forks = allow.boolean("forks", link::JobPolicy().forks),
          .max_time = pool.duration("max_time", {}),
          .hold_on_failure = pool.duration("hold_on_failure", {})};
}

StringMap read_pool_variables(const Section& env) {
  StringMap variables;
  for (const auto& [key, value] : env.table()) {
    if (const auto fault = fault_in_variable(key.str())) env.refuse(key.source(), *fault);
    const std::string text = value.value_or(std::string());
    if (!value.is_string() || contains(text, std::string(1, '\0')))
      env.refuse(value.source(), fmt::format("'{}' takes text; put the value in double quotes", key.str()));
    variables[std::string(key.str())] = text;
  }
  return variables;
}

fs::path without_last_slash(const fs::path& path) {
  const fs::path normal = path.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

std::vector<executors::PoolMount> read_mounts(const Section& pool) {
  std::vector<executors::PoolMount> mounts;
  for (const Section& section : pool.sections("mount")) {
    section.allow_keys_of("pool.mount");
    const fs::path source = without_last_slash(section.path("source"));
    const fs::path path = section.has("path") ? without_last_slash(section.text("path")) : source;
    if (source.empty()) section.refuse("source", "this mount has no source; add source = \"/path/on/the/host\"");
    if (std::error_code closed; !fs::exists(source, closed) && !closed)
      section.refuse("source", fmt::format("{} does not exist; create or mount it first", source.string()));
    if (!path.is_absolute() || !path.has_relative_path())
      section.refuse("path", "'path' must start with / and name something below it, as in \"/data\"");
    if (std::ranges::count(mounts, path, &executors::PoolMount::path) != 0)
      section.refuse("path", fmt::format("two mounts of this pool are at {}; move one", path.string()));
    mounts.push_back({source, path, section.boolean("read_only", executors::PoolMount().read_only)});
  }
  return mounts;
}

}  // namespace

void read_team_keys(const Section& section, Pool& pool) {
  pool.policy = read_policy(section);
  pool.grants = {read_pool_variables(section.section("env")), section.texts("groups", fault_in_group)};
  pool.confinement.mounts = read_mounts(section);
}

void follow_docker_groups(const Section& top, Config& config) {
  const auto has_group = [](const Pool* pool) { return std::ranges::count(pool->grants.groups, "docker") != 0; };
  if (std::ranges::none_of(config.all_pools(), has_group)) return;
  const auto follow = [&, is_set = top.section("docker").has("step_access")](Pool& pool) {
    if (has_group(&pool) || !is_set) pool.docker.step_access = has_group(&pool);
  };
  follow(config.default_pool);
  const std::vector<Section> sections = top.sections("pool");
  for (std::size_t at = 0; at < sections.size(); ++at) {
    if (!sections[at].section("docker").has("step_access")) follow(config.pools[at]);
  }
}

}  // namespace harrier::config
