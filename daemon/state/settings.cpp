#include "daemon/state/settings.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/os/host.hpp"
#include "base/text/unicode.hpp"

namespace harrier::daemon {

Settings::Values Settings::Values::read(config::Config config, const fs::path& state_folder) {
  Environment environment = Environment::read(state_folder);
  const auto fill = [&environment](fs::path& setting, std::string_view variable) {
    if (setting.empty()) setting = value_or_empty(environment.for_steps, variable);
  };
  fill(config.jobs.started_hook, started_hook_variable);
  fill(config.jobs.completed_hook, completed_hook_variable);
  if (config.jobs.shared_tool_cache.empty()) config.jobs.shared_tool_cache = tool_cache_named_in(environment.for_steps);
  environment.withhold_from_harrier(config.jobs.shared_tool_cache);
  StringMap ca_pems;
  for (const config::GitHubSettings* server : config.all_servers())
    ca_pems[server->name] = config::read_ca_file(server->ca_file);
  const std::string setup_info =
      read_file_if_present(state_folder / ".setup_info", config::max_config_bytes).value_or("");
  return {std::move(config), std::move(ca_pems), std::move(environment), decode_text_file(setup_info),
          StateFolder(state_folder).load_served_pools()};
}

Settings::Values Settings::Values::read_for_self_test(config::Config config, const fs::path& state_folder) {
  Values values = read(std::move(config), state_folder);
  link::JobSettings& jobs = values.config.jobs;
  jobs.started_hook = jobs.completed_hook = jobs.shared_tool_cache = "";
  values.config.default_pool.caches.clear();
  values.config.default_pool.policy = {};
  values.setup_info.clear();
  if (!is_root()) return values;
  values.environment.for_steps = values.environment.for_harrier;
  std::erase_if(jobs.node, [](const auto& node) { return !is_roots_alone(node.second); });
  if (fs::path& hooks = values.config.default_pool.docker.hooks; !is_roots_alone(hooks)) hooks.clear();
  return values;
}

void Settings::replace(Values values) {
  values_ = std::move(values);
  changed.notify_all();
}

std::string Settings::ca_pem(const StoredRunner& runner) const {
  const std::string configured = value_or_empty(values_.ca_pems, server_of(runner).name);
  return contains(configured, runner.ca_pem) ? configured : configured + runner.ca_pem;
}

bool Settings::has_lost_pool(const StoredRunner& runner) const {
  const auto is_its = [&runner](const config::Pool& pool) { return iequals(pool.name, runner.pool); };
  return !runner.pool.empty() && std::ranges::none_of(config().pools, is_its) &&
         (!config().pools.empty() || values_.served_pools.contains(to_lower(runner.pool)));
}

void Settings::remember_pools(const StateFolder& state) {
  const std::size_t before = values_.served_pools.size();
  for (const config::Pool& pool : config().pools) values_.served_pools.insert(to_lower(pool.name));
  try {
    if (values_.served_pools.size() != before) state.save_served_pools(values_.served_pools);
  } catch (const Error& error) {
    log_warning("{}", error.what());
  }
}

config::Pool Settings::pool_of(const StoredRunner& runner) const {
  const auto own =
      std::ranges::find_if(config().pools, [&](const config::Pool& each) { return iequals(each.name, runner.pool); });
  config::Pool pool = own != config().pools.end() ? *own : config().default_pool;
  // Its pool may have moved to another since it was registered.
  pool.server = server_of(runner).name;
  if (own != config().pools.end()) return pool;
  pool.name = runner.pool;
  if (runner.devices != 0) pool.devices.count = runner.devices;
  return pool;
}

}  // namespace harrier::daemon
