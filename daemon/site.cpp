#include "daemon/site.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/net/curl_client.hpp"
#include "base/text/unicode.hpp"

namespace harrier::daemon {
namespace {

void fill_from_environment(fs::path& setting, const StringMap& environment, std::string_view variable) {
  if (setting.empty()) setting = value_or_empty(environment, variable);
}

Task<> keep_running(ResourceManager* manager) {
  for (;;) {
    try {
      co_await manager->run();
    } catch (const Error& error) {
      log_error("{}", error.what());
    }
    co_await sleep_for(std::chrono::seconds(30));
  }
}

}  // namespace

Site::Site(Loop loop, StateFolder state, config::Config config)
    : loop_(std::move(loop)), state_(std::move(state)), settings_(read_settings(std::move(config))) {
  make_directories(state_.path());
  versions.choose(settings_.config.github);
  try {
    drains_ = state_.load_drains();
  } catch (const Error& error) {
    log_warning("{}; nothing is drained", set_aside_if_damaged(error));
  }
}

Site::Settings Site::read_settings(config::Config config) const {
  Environment both = Environment::read(state_.path());
  const StringMap& environment = both.for_steps;
  fill_from_environment(config.jobs.started_hook, environment, "ACTIONS_RUNNER_HOOK_JOB_STARTED");
  fill_from_environment(config.jobs.completed_hook, environment, "ACTIONS_RUNNER_HOOK_JOB_COMPLETED");
  for (const char* variable :
       {"RUNNER_TOOL_CACHE", "RUNNER_TOOLSDIRECTORY", "AGENT_TOOLSDIRECTORY", "agent.ToolsDirectory"})
    fill_from_environment(config.jobs.shared_tool_cache, environment, variable);
  std::string ca_pem = config::read_ca_file(config.github.ca_file);
  const std::string setup_info =
      read_file_if_present(state_.path() / ".setup_info", config::max_config_bytes).value_or("");
  return {std::move(config), std::move(ca_pem), std::move(both), decode_text_file(setup_info)};
}

Task<> Site::configure(config::Config config) {
  Settings fresh = read_settings(std::move(config));
  co_await devices.examine(&fresh.config);
  settings_ = std::move(fresh);
  versions.choose(settings_.config.github);
  reconfigured.notify_all();
  reconsider_intake();
}

Task<> Site::run_managers() {
  TaskGroup tasks(loop_);
  for (ResourceManager* manager : managers()) tasks.spawn(keep_running(manager));
  tasks.spawn(versions.run());
  co_await tasks.join();
}

config::Pool Site::pool_of(const StoredRunner& runner) const {
  for (const config::Pool& pool : config().pools) {
    if (iequals(pool.name, runner.pool)) return pool;
  }
  config::Pool pool = config().default_pool;
  pool.name = runner.pool;
  if (runner.devices != 0) pool.devices.count = runner.devices;
  return pool;
}

std::string Site::key_of(const config::Pool& pool) {
  return fmt::format("{}/{}", to_lower(pool.name), pool.devices.count);
}

int& Site::offered_runners(const StoredRunner& runner) {
  const protocol::Registration& registration = runner.registration;
  std::set<std::string> labels;
  for (const std::string& label : registration.labels) labels.insert(to_lower(label));
  // An imported runner's labels are known only to the server.
  const std::string reach = labels.empty() ? registration.name : join({labels.begin(), labels.end()}, ",");
  return offered_[fmt::format("{} {} {} {}", key_of(pool_of(runner)), to_lower(registration.github_url),
                              registration.group_id, reach)];
}

const Capacity& Site::capacity_for(const config::Pool& pool) {
  const auto [known, is_new] = capacities_.try_emplace(key_of(pool));
  Capacity& capacity = known->second;
  if (!is_new) return capacity;
  if (drains_.host || drains_.pools.contains(to_lower(pool.name)))
    return capacity = {0,
                       fmt::format("{} is drained; `harrier resume` ends that", drains_.host ? "the host" : "its pool"),
                       Capacity::Cause::drained};
  for (const ResourceManager* manager : managers()) {
    Capacity own = manager->capacity_for(pool);
    if (own.jobs < capacity.jobs || (own.jobs == 0 && own.cause == Capacity::Cause::fault)) capacity = std::move(own);
  }
  return capacity;
}

void Site::reconsider_intake() {
  capacities_.clear();
  intake_changed.notify_all();
}

void Site::set_drains(Drains drains) {
  state_.save_drains(drains);
  drains_ = std::move(drains);
  reconsider_intake();
}

std::string Site::ca_pem(const StoredRunner& runner) const {
  return contains(settings_.ca_pem, runner.ca_pem) ? settings_.ca_pem : settings_.ca_pem + runner.ca_pem;
}

HttpClient* Site::http_client(const StoredRunner& runner) {
  const std::string trusted = ca_pem(runner);
  std::unique_ptr<HttpClient>& client = clients_[trusted];
  if (!client) client = make_http_client(loop_, {.private_ca_pem = trusted, .environment = environment()});
  return client.get();
}

protocol::Connection Site::connection(const StoredRunner& runner) {
  protocol::Connection connection{http_client(runner), [this, runner] { return versions.reported_by(runner); }};
  const protocol::Registration& registration = runner.registration;
  if (!registration.client_id.empty()) {
    connection.user_agent_suffix = fmt::format("ClientId/{} RunnerId/{} GroupId/{} ", registration.client_id,
                                               registration.id, registration.group_id);
  }
  connection.user_agent_suffix += value_or_empty(environment(), "GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT");
  return connection;
}

}  // namespace harrier::daemon
