#include <algorithm>
#include <limits>

#include "config/section.hpp"
#include "protocol/runner/registration.hpp"

namespace harrier::config {
namespace {

std::optional<std::string> fault_in_server_name(std::string_view name) {
  if (is_made_of(name, "-_.")) return std::nullopt;
  return "a server's name is 1 to 64 letters, digits, '-', '_' or '.'";
}

GitHubSettings read_github(const Section& github, std::string_view table) {
  github.allow_keys_of(table);
  // An App is known by its number or by its client id.
  const bool has_number = github.has("app_id") && github.find("app_id")->is_integer();
  GitHubSettings settings{
      .name = github.text("name", fault_in_server_name),
      .url = github.text("url", fault_in<protocol::GitHubUrl>),
      .token_file = github.path("token_file"),
      .app_id = has_number ? std::to_string(github.integer("app_id", 0, 1, std::numeric_limits<int>::max()))
                           : github.text("app_id"),
      .app_key_file = github.path("app_key_file"),
      .ca_file = github.path("ca_file"),
      .runner_version = github.text("runner_version", fault_in_runner_version)};
  if (!settings.app_id.empty() && !settings.token_file.empty())
    github.refuse("app_id", "both token_file and app_id are set; keep one");
  if (settings.app_id.empty() && !settings.app_key_file.empty())
    github.refuse("app_key_file", "app_key_file needs app_id; add the App's id");
  return settings;
}

}  // namespace

bool GitHubSettings::is_at(std::string_view other_url) const {
  return !url.empty() && iequals(protocol::GitHubUrl::parse(url).text, other_url);
}

std::vector<const GitHubSettings*> Config::all_servers() const {
  std::vector<const GitHubSettings*> all;
  for (const GitHubSettings& server : servers) all.push_back(&server);
  all.push_back(&github);
  return all;
}

const GitHubSettings& Config::server_of(const Pool& pool) const {
  const auto found = std::ranges::find(servers, pool.server, &GitHubSettings::name);
  return found == servers.end() ? github : *found;
}

const GitHubSettings& Config::server_of(std::string_view pool_name, std::string_view url) const {
  if (servers.empty()) return github;
  const auto pool = std::ranges::find_if(pools, [&](const Pool& each) { return iequals(each.name, pool_name); });
  const GitHubSettings& pools_own = pool == pools.end() ? github : server_of(*pool);
  if (url.empty() || pools_own.is_at(url)) return pools_own;
  for (const GitHubSettings* server : all_servers()) {
    if (server->is_at(url)) return *server;
  }
  // A repository of a server's organisation.
  const auto owner = std::ranges::find_if(
      servers, [&](const GitHubSettings& server) { return server.is_at(url.substr(0, url.rfind('/'))); });
  return owner == servers.end() ? github : *owner;
}

void read_servers(const Section& top, Config& config) {
  config.github = read_github(top.section("github"), "github");
  for (const Section& section : top.sections("server")) {
    GitHubSettings server = read_github(section, "server");
    if (server.name.empty()) section.refuse("name", "this server has no name; add name = \"...\"");
    if (server.url.empty()) section.refuse("url", "this server has no URL; add url = \"https://github.com/OWNER\"");
    if (std::ranges::any_of(config.servers,
                            [&](const GitHubSettings& other) { return iequals(other.name, server.name); }))
      section.refuse("name", fmt::format("two servers are named '{}'; rename one", server.name));
    config.servers.push_back(std::move(server));
  }
}

std::string read_server_name(const Section& pool, const Config& config) {
  const std::string wanted = pool.text("server");
  if (!pool.has("server") && (config.servers.empty() || !config.github.url.empty())) return {};
  if (!pool.has("server") && config.servers.size() == 1) return config.servers.front().name;
  std::vector<std::string> names;
  for (const GitHubSettings& server : config.servers) {
    if (iequals(server.name, wanted)) return server.name;
    names.push_back(server.name);
  }
  pool.refuse("server", fmt::format("{}; {}",
                                    pool.has("server") ? fmt::format("there is no server named '{}'", wanted)
                                                       : "this pool does not name its server",
                                    names.empty() ? "add a [[server]] with that name"
                                                  : "set server to one of " + join(names, ", ")));
}

}  // namespace harrier::config
