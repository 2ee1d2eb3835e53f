// The older service through which github.com still registers runners, and its directory of locations.
#include <array>

#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "hub/api/services.hpp"

namespace harrier::hub {
namespace {

struct Location {
  std::string_view identifier;
  std::string_view name;
  std::string_view path;
  int resource_version;
};

constexpr std::array locations{
    Location{"a8c47e17-4d56-4a56-92bb-de7ea7dc65be", "pools", "_apis/{area}/{resource}/{poolId}", 1},
    Location{"e298ef32-5878-4cab-993c-043836571f42", "agents", "_apis/{area}/pools/{poolId}/{resource}/{agentId}", 2},
    Location{"134e239e-2df3-4794-a6f6-24f1f19ec8dc", "sessions", "_apis/{area}/pools/{poolId}/{resource}/{sessionId}",
             1},
    Location{"c3a054f6-7a8a-49c0-944e-3a8e5d7adfd7", "messages", "_apis/{area}/pools/{poolId}/{resource}/{messageId}",
             1},
    Location{"fc825784-c92a-4299-9221-998a02d1b54f", "jobrequests",
             "_apis/{area}/pools/{poolId}/{resource}/{requestId}", 1},
    Location{"83597576-cc2c-453c-bea6-2882ae6a1653", "timelines", "PLAN/{resource}/{timelineId}", 1},
    Location{"8893bc5b-35b2-4be7-83cb-99e683551db4", "records", "PLAN/timelines/{timelineId}/{resource}", 1},
    Location{"858983e4-19bd-4c5e-864c-507b59b58b12", "feed",
             "PLAN/timelines/{timelineId}/records/{recordId}/{resource}", 1},
    Location{"7898f959-9cdf-4096-b29e-7f293031629e", "attachments",
             "PLAN/timelines/{timelineId}/records/{recordId}/{resource}/{type}/{name}", 1},
    Location{"46f5667d-263a-4684-91b1-dff7fdcf64e2", "logs", "PLAN/{resource}/{logId}", 1},
    Location{"557624af-b29e-4c20-8ab0-0399d2204f3f", "events", "PLAN/{resource}", 1},
    Location{"27d7f831-88c1-4719-8ca1-6a061dad90eb", "actionsdownloadinfo", "PLAN/{resource}", 1},
};
constexpr std::string_view plan_location = "{scopeIdentifier}/_apis/{area}/hubs/{hubName}/plans/{planId}";

Json property(std::string_view type, const Json& value) {
  return {{"$type", type}, {"$value", value}};
}

class PipelinesService {
 public:
  explicit PipelinesService(const HubParts& hub) : hub_(hub) {}

  Reply connection_data(const Call& /*call*/) {
    Json definitions = Json::array();
    for (const Location& location : locations) {
      definitions.push_back({{"identifier", location.identifier},
                             {"serviceType", "distributedtask"},
                             {"displayName", location.name},
                             {"relativePath", replace_all(location.path, "PLAN", plan_location)},
                             {"relativeToSetting", "context"},
                             {"resourceVersion", location.resource_version},
                             {"minVersion", "1.0"},
                             {"maxVersion", "6.0"},
                             {"releasedVersion", "5.1"},
                             {"locationMappings", Json::array()},
                             {"properties", Json::object()}});
    }
    // Runners keep the definitions until the change id moves.
    const Json data{
        {"lastChangeId", locations.size()}, {"lastChangeId64", locations.size()}, {"serviceDefinitions", definitions}};
    return json_reply({{"instanceId", hub_.identity.instance_id()}, {"locationServiceData", data}});
  }

  Reply list_pools(const Call& call) {
    // A new runner tests its own token with this call.
    if (hub_.identity.verify(TokenKind::runner, call.credential("Bearer")).is_null()) hub_.tenant_scope(call);
    Json pools = Json::array();
    for (const std::string& name : hub_.runners.groups()) {
      pools.push_back(
          {{"id", pools.size() + 1}, {"name", name}, {"isHosted", false}, {"isInternal", pools.empty()}, {"size", 0}});
    }
    return list_reply(pools);
  }

  Reply list_agents(const Call& call) {
    const std::string scope = hub_.tenant_scope(call);
    const std::int64_t pool = pool_of(call);
    const std::string name = call.query("agentName");
    Json agents = Json::array();
    for (const auto& [id, runner] : hub_.runners.all()) {
      if (runner.scope == scope && (pool == 0 || pool == runner.group_id) &&
          (name.empty() || iequals(name, runner.name))) {
        agents.push_back(describe(runner, call));
      }
    }
    return list_reply(agents);
  }

  Reply read_agent(const Call& call) { return json_reply(describe(agent_of(call), call)); }
  Reply add_agent(const Call& call) { return store(call, 0); }
  Reply replace_agent(const Call& call) { return store(call, agent_of(call).id); }

  Reply remove_agent(const Call& call) {
    const Runner& runner = agent_of(call);
    const std::int64_t id = runner.id;
    if (!hub_.scheduler.jobs_on(id).empty()) {
      throw pipelines_refusal(400, "TaskAgentJobStillRunningException",
                              fmt::format("Runner \"{}\" is still running a job.", runner.name));
    }
    hub_.runners.remove(id);
    hub_.scheduler.runner_changed(id);
    return empty_reply(204);
  }

 private:
  /// 0 stands for all.
  std::int64_t pool_of(const Call& call) const {
    const std::int64_t pool = parse_integer(call.part("pool")).value_or(-1);
    if (pool != 0 && !hub_.runners.has_group(pool)) throw no_such_pool();
    return pool;
  }

  static Refusal no_such_pool() {
    return pipelines_refusal(404, "TaskAgentPoolNotFoundException", "No such runner group.");
  }

  const Runner& agent_of(const Call& call) const {
    const std::string scope = hub_.tenant_scope(call);
    const Runner* runner = hub_.runners.find(parse_integer(call.part("agent")).value_or(0));
    if (runner == nullptr || runner->scope != scope) {
      throw pipelines_refusal(404, "TaskAgentNotFoundException", "No such runner.");
    }
    return *runner;
  }

  Reply store(const Call& call, std::int64_t id) {
    const std::string scope = hub_.tenant_scope(call, true);
    const Json agent = call.json();
    const Json& key = json_object(json_object(agent, "authorization"), "publicKey");
    Runner runner{.id = id,
                  .name = json_string(agent, "name"),
                  .scope = scope,
                  .group_id = pool_of(call),
                  .labels = decode_labels(json_array(agent, "labels")),
                  .version = json_string(agent, "version"),
                  .os_description = json_string(agent, "osDescription"),
                  .ephemeral = json_bool(agent, "ephemeral"),
                  .disable_update = json_bool(agent, "disableUpdate"),
                  .modulus = base64_decode(json_string(key, "modulus")).value_or(""),
                  .exponent = base64_decode(json_string(key, "exponent")).value_or(""),
                  .authorization_url = call.origin() + std::string(token_path)};
    if (runner.group_id == 0) throw no_such_pool();
    if (const std::string fault = fault_of(runner); !fault.empty())
      throw pipelines_refusal(400, "ArgumentException", fault);
    const Runner* namesake = hub_.runners.find_by_name(scope, runner.name);
    if (namesake != nullptr && namesake->id != id) {
      throw pipelines_refusal(409, "TaskAgentExistsException",
                              fmt::format("A runner named {} already exists.", runner.name));
    }
    const Runner& stored = hub_.runners.store(std::move(runner));
    hub_.scheduler.runner_changed(stored.id);
    return json_reply(describe(stored, call));
  }

  Json describe(const Runner& runner, const Call& call) const {
    Json labels = Json::array();
    for (const auto& [name, type] : runner.labels)
      labels.push_back({{"id", labels.size() + 1}, {"name", name}, {"type", type}});
    Json properties{{"RequireFipsCryptography", property("System.Boolean", true)}};
    if (!hub_.options.broker_migration && !hub_.options.legacy) {
      properties["UseV2Flow"] = property("System.Boolean", true);
      properties["ServerUrlV2"] = property("System.String", call.origin() + std::string(broker_path));
    }
    const Json key{{"exponent", base64_encode(runner.exponent)}, {"modulus", base64_encode(runner.modulus)}};
    return {{"id", runner.id},
            {"name", runner.name},
            {"version", runner.version},
            {"osDescription", runner.os_description},
            {"enabled", true},
            {"ephemeral", runner.ephemeral},
            {"disableUpdate", runner.disable_update},
            {"status", hub_.runners.live_session(runner.id) != nullptr ? "online" : "offline"},
            {"provisioningState", "Provisioned"},
            {"maxParallelism", 1},
            {"runnerGroupId", runner.group_id},
            {"runnerScaleSetId", runner.scale_set},
            {"labels", labels},
            {"properties", properties},
            {"authorization",
             {{"publicKey", key}, {"clientId", runner.client_id}, {"authorizationUrl", runner.authorization_url}}}};
  }

  HubParts hub_;
};

}  // namespace

void add_pipelines_service(Router& router, const HubParts& hub) {
  const auto service = std::make_shared<PipelinesService>(hub);
  const std::string pools = "/pipelines/_apis/distributedtask/pools";
  router.add("GET", "/pipelines/_apis/connectionData", service, &PipelinesService::connection_data);
  router.add("GET", pools, service, &PipelinesService::list_pools);
  router.add("GET", pools + "/{pool}/agents", service, &PipelinesService::list_agents);
  router.add("POST", pools + "/{pool}/agents", service, &PipelinesService::add_agent);
  router.add("GET", pools + "/{pool}/agents/{agent}", service, &PipelinesService::read_agent);
  router.add("PUT", pools + "/{pool}/agents/{agent}", service, &PipelinesService::replace_agent);
  router.add("DELETE", pools + "/{pool}/agents/{agent}", service, &PipelinesService::remove_agent);
}

}  // namespace harrier::hub
