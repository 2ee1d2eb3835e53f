#include "protocol/runner/registrar.hpp"

#include "base/crypto/jwt.hpp"
#include "base/os/host.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "protocol/pipelines_client.hpp"

namespace harrier::protocol {
namespace {

using namespace std::chrono_literals;
using Kind = ServiceError::Kind;

// Someone is waiting at a prompt: ride out a hiccup, and no more.
constexpr RetryPolicy briefly{.first_wait = 500ms, .patience = 2s};
constexpr RetryPolicy for_a_new_token{.first_wait = 500ms, .patience = 10s, .is_doubted = doubt_unauthorized};

/// The official runner names no media type for these calls.
HttpRequest rest_request(std::string method, std::string url, const Json& body) {
  HttpRequest request = json_request(std::move(method), std::move(url), body);
  std::erase_if(request.headers, [](const auto& header) { return header.first == "Accept"; });
  return request;
}

/// How each flow spells a runner group.
struct GroupFields {
  const char* is_default;
  const char* is_hosted;
};

std::int64_t choose_group(const Json& groups, GroupFields fields, const std::string& wanted) {
  std::vector<std::string> names;
  const Json* hosted_default = nullptr;
  for (const Json& group : groups) {
    const bool chosen =
        wanted.empty() ? json_bool(group, fields.is_default) : iequals(json_string(group, "name"), wanted);
    if (json_bool(group, fields.is_hosted)) {
      if (chosen && wanted.empty()) hosted_default = &group;
    } else if (chosen) {
      return json_integer(group, "id");
    } else {
      names.push_back(json_string(group, "name"));
    }
  }
  if (hosted_default != nullptr && names.empty()) return json_integer(*hosted_default, "id");
  throw ServiceError(Kind::rejected,
                     fmt::format("there is no {}; name one of these: {}",
                                 wanted.empty() ? "default runner group" : "runner group '" + wanted + "'",
                                 names.empty() ? "(none)" : join(names, ", ")));
}

/// Null if there is none.
Json find_runner(const Json& runners, const std::string& name) {
  for (const Json& runner : runners) {
    if (iequals(json_string(runner, "name"), name)) return runner;
  }
  return {};
}

Json runner_to_replace(const Json& runners, const RunnerRequest& request) {
  Json existing = find_runner(runners, request.name);
  if (existing.is_null() || request.replace) return existing;
  throw ServiceError(Kind::conflict, fmt::format("a runner named '{}' exists already; choose another --name, or take "
                                                 "its place with --replace",
                                                 request.name));
}

Json labels_of(const RunnerRequest& request) {
  Json labels = Json::array();
  IgnoreCaseMap<bool> seen;
  const auto add = [&](const std::vector<std::string>& names, const char* type) {
    for (const std::string& name : names) {
      if (seen.emplace(name, true).second) labels.push_back({{"id", 0}, {"name", name}, {"type", type}});
    }
  };
  if (request.default_labels) add(default_labels(), "system");
  add(request.labels, "user");
  return labels;
}

Registration start_registration(const GitHubUrl& url, const RunnerRequest& request, const RsaKey& key) {
  Registration registration{.github_url = url.text, .name = request.name, .ephemeral = request.ephemeral, .key = key};
  for (const Json& label : labels_of(request)) registration.labels.push_back(json_string(label, "name"));
  return registration;
}

void require_credentials(const Registration& registration) {
  if (registration.client_id.empty() || registration.authorization_url.empty()) {
    throw unusable_reply("register " + registration.name);
  }
}

Task<> call_unless_gone(const ServiceClient* client, HttpRequest request, std::string attempt) {
  try {
    co_await client->call(std::move(request), std::move(attempt), briefly);
  } catch (const ServiceError& error) {
    if (error.kind != Kind::not_found && error.kind != Kind::runner_gone) throw;
  }
}

/// The flow that github.com uses.
class PipelinesRegistrar final : public Registrar {
 public:
  PipelinesRegistrar(Connection connection, GitHubUrl url, const std::string& tenant_url, const std::string& token)
      : client_(std::move(connection), fixed_credential("Bearer " + token), tenant_url),
        url_(std::move(url)),
        tenant_url_(tenant_url) {}

  Task<Registration> add(RunnerRequest request, RsaKey key) override {
    co_await client_.locate(briefly);
    HttpRequest listing = client_.request("GET", pools_resource, {}, {{"poolType", "Automation"}}, {});
    const Json pools = co_await client_.call_json(std::move(listing), "list the runner groups", briefly, "value");
    Registration registration = start_registration(url_, request, key);
    registration.group_id = choose_group(json_array(pools, "value"), {"isInternal", "isHosted"}, request.group);
    const Json namesakes = co_await runners_named(request.name);
    HttpRequest adding = addition(request, registration, runner_to_replace(namesakes, request));
    const Json agent = co_await client_.call_json(std::move(adding), "register " + request.name, briefly, "id");
    read_agent(agent, registration);
    co_return registration;
  }

  Task<> remove(Registration registration) override {
    co_await client_.locate(briefly);
    const Json namesakes = co_await runners_named(registration.name);
    if (namesakes.empty()) co_return;
    HttpRequest removing = client_.request("DELETE", agents_resource,
                                           {{"poolId", "0"}, {"agentId", std::to_string(registration.id)}}, {}, {});
    co_await call_unless_gone(&client_, std::move(removing), "remove " + registration.name);
  }

 private:
  Task<Json> runners_named(std::string name) {
    HttpRequest lookup = client_.request("GET", agents_resource, {{"poolId", "0"}},
                                         {{"agentName", name}, {"includeCapabilities", "False"}}, {});
    const Json reply = co_await client_.call_json(std::move(lookup), "look up " + name, briefly, "value");
    co_return json_array(reply, "value");
  }

  HttpRequest addition(const RunnerRequest& request, const Registration& registration, Json agent) const {
    const bool replacing = !agent.is_null();
    if (!replacing) {
      agent = {{"id", 0},
               {"name", request.name},
               {"createdOn", "0001-01-01T00:00:00"},
               {"status", 0},
               {"provisioningState", "Provisioned"}};
    }
    const RsaNumbers key = registration.key.value().numbers();
    agent["authorization"] = {
        {"publicKey", {{"exponent", base64_encode(key.exponent)}, {"modulus", base64_encode(key.modulus)}}}};
    agent.update({{"labels", labels_of(request)},
                  {"maxParallelism", 1},
                  {"version", client_.connection().runner_version()},
                  {"osDescription", os_description()},
                  {"ephemeral", request.ephemeral},
                  {"disableUpdate", true}});
    return client_.request(
        replacing ? "PUT" : "POST", agents_resource,
        {{"poolId", std::to_string(registration.group_id)}, {"agentId", replacing ? json_string(agent, "id") : ""}}, {},
        agent);
  }

  void read_agent(const Json& agent, Registration& registration) const {
    if (registration.ephemeral && !json_bool(agent, "ephemeral")) {
      throw ServiceError(Kind::rejected,
                         "this server has no ephemeral runners; register with --replace and without --ephemeral");
    }
    Json properties = json_object(agent, "properties");
    for (Json& property : properties) {
      if (property.is_object()) property = Json(json_member(property, "$value"));
    }
    registration.id = json_integer(agent, "id");
    registration.pipelines_url = tenant_url_;
    registration.client_id = json_string(json_member(agent, "authorization"), "clientId");
    registration.authorization_url = json_string(json_member(agent, "authorization"), "authorizationUrl");
    if (!json_bool(properties, "RequireFipsCryptography", true)) registration.padding = RsaPadding::pkcs1;
    if (json_bool(properties, "UseV2Flow")) registration.broker_url = json_string(properties, "ServerUrlV2");
    if (json_bool(properties, "EnableAuthMigrationByDefault")) {
      registration.migrated_authorization_url = json_string(properties, "AuthorizationUrlV2");
    }
    require_credentials(registration);
  }

  PipelinesClient client_;
  GitHubUrl url_;
  std::string tenant_url_;
};

class AdminRegistrar final : public Registrar {
 public:
  AdminRegistrar(ServiceClient client, GitHubUrl url, std::string tenant_url)
      : client_(std::move(client)), url_(std::move(url)), tenant_url_(std::move(tenant_url)) {}

  Task<Registration> add(RunnerRequest request, RsaKey key) override {
    HttpRequest listing = rest_request("GET", actions_url("runner-groups"), {});
    const Json groups = co_await client_.call_json(std::move(listing), "list the runner groups", briefly);
    Registration registration = start_registration(url_, request, key);
    registration.group_id = choose_group(json_array(groups, "runner_groups"), {"default", "is_hosted"}, request.group);
    HttpRequest lookup = rest_request("GET", actions_url("runners?name=" + percent_encode(request.name)), {});
    const Json namesakes = co_await client_.call_json(std::move(lookup), "look up " + request.name, briefly);
    HttpRequest adding = addition(request, registration, runner_to_replace(json_array(namesakes, "runners"), request));
    const Json runner = co_await client_.call_json(std::move(adding), "register " + request.name, briefly, "id");

    const Json& authorization = json_member(runner, "authorization");
    registration.id = json_integer(runner, "id");
    registration.admin_flow = true;
    registration.pipelines_url = tenant_url_;
    registration.broker_url = json_string(authorization, "server_url");
    registration.client_id = json_string(authorization, "client_id");
    registration.authorization_url = json_string(authorization, "authorization_url");
    if (std::string legacy = json_string(authorization, "legacy_authorization_url"); !legacy.empty()) {
      registration.migrated_authorization_url = std::exchange(registration.authorization_url, std::move(legacy));
    }
    require_credentials(registration);
    co_return registration;
  }

  Task<> remove(Registration registration) override {
    return call_unless_gone(&client_,
                            rest_request("DELETE", actions_url(fmt::format("runners/{}", registration.id)), {}),
                            "remove " + registration.name);
  }

 private:
  std::string actions_url(std::string_view path) const {
    return fmt::format("{}/{}/actions/{}", url_.api, url_.scope, path);
  }

  HttpRequest addition(const RunnerRequest& request, const Registration& registration, const Json& existing) const {
    const RsaNumbers key = registration.key.value().numbers();
    Json body = {{"url", url_.text},
                 {"group_id", registration.group_id},
                 {"name", request.name},
                 {"version", client_.connection().runner_version()},
                 {"updates_disabled", true},
                 {"ephemeral", request.ephemeral},
                 {"labels", labels_of(request)},
                 {"public_key", fmt::format("<RSAKeyValue><Modulus>{}</Modulus><Exponent>{}</Exponent></RSAKeyValue>",
                                            base64_encode(key.modulus), base64_encode(key.exponent))}};
    if (!existing.is_null()) body.update({{"runner_id", json_integer(existing, "id")}, {"replace", true}});
    return rest_request("POST", url_.api + "/actions/runners/register", body);
  }

  ServiceClient client_;
  GitHubUrl url_;
  std::string tenant_url_;
};

/// GitHub answers a wrong token with 401, 403 or 404, and says little.
Task<Json> present_token(ServiceClient client, HttpRequest request, std::string attempt, std::string fix,
                         const char* required = "token", RetryPolicy policy = briefly) {
  try {
    Json reply = co_await client.call_json(std::move(request), std::move(attempt), policy, required);
    co_return reply;
  } catch (const ServiceError& error) {
    if (error.kind != Kind::unauthorized && error.kind != Kind::not_found) throw;
    throw ServiceError(Kind::unauthorized, fmt::format("{}; {}", error.what(), fix));
  }
}

Task<std::string> exchange_app_key(Connection connection, GitHubUrl url, AdminToken app) {
  // GitHub allows ten minutes, and advises a start in the past for the clocks' sake.
  const Json claims{{"iss", app.app_id}, {"iat", unix_seconds() - 60}, {"exp", unix_seconds() + 540}};
  const std::string assertion = sign_jwt(claims, RsaKey::from_private_pem(app.value), RsaPadding::pkcs1);
  const ServiceClient client(std::move(connection), fixed_credential("Bearer " + assertion));
  const std::string attempt = fmt::format("use the GitHub App {} for {}", app.app_id, url.text);
  const std::string fix = "check its id and key, and that it is installed there and may administer self-hosted runners";
  HttpRequest finding{.url = fmt::format("{}/{}/installation", url.api, url.scope),
                      .headers = {{"Accept", "application/vnd.github+json"}}};
  const Json installation = co_await present_token(client, finding, attempt, fix, "id");
  HttpRequest asking{
      .method = "POST",
      .url = fmt::format("{}/app/installations/{}/access_tokens", url.api, json_integer(installation, "id")),
      .headers = finding.headers};
  const Json reply = co_await present_token(client, std::move(asking), attempt, fix);
  co_return json_string(reply, "token");
}

Task<Json> exchange_access_token(const Connection& connection, const GitHubUrl& url, const AdminToken& token,
                                 std::string_view kind) {
  // As the official runner sends a personal token, and actions/scaleset an App's.
  const std::string authorization = token.kind == AdminToken::Kind::app_key
                                        ? "Bearer " + token.value
                                        : "basic " + base64_encode("github:" + token.value);
  HttpRequest request{.method = "POST",
                      .url = fmt::format("{}/{}/actions/runners/{}-token", url.api, url.scope, kind),
                      .headers = {{"Accept", "application/vnd.github.v3+json"}}};
  return present_token(ServiceClient(connection, fixed_credential(authorization)), std::move(request),
                       "use the access token for " + url.text,
                       "check the URL, and that the token is valid and may administer self-hosted runners there");
}

/// A client that bears a registration or removal token.
Task<ServiceClient> authorize(Connection connection, GitHubUrl url, AdminToken token, bool adding) {
  token.value = co_await access_token_of(connection, url, token);
  if (token.kind != AdminToken::Kind::runner_token) {
    Task<Json> exchanging = exchange_access_token(connection, url, token, adding ? "registration" : "remove");
    const Json reply = co_await std::move(exchanging);
    token.value = json_string(reply, "token");
  }
  co_return ServiceClient(connection, fixed_credential("RemoteAuth " + token.value));
}

Task<Json> ask_for_tenant(const ServiceClient& client, const GitHubUrl& url, AdminToken::Kind given, bool adding) {
  return present_token(
      client,
      rest_request("POST", url.api + "/actions/runner-registration",
                   {{"url", url.text}, {"runner_event", adding ? "register" : "remove"}}),
      fmt::format("use the {} token for {}", adding ? "registration" : "removal", url.text),
      "the token is wrong, is for another URL, or is over an hour old: get a new one under Settings > Actions > "
      "Runners, or pass a personal access token with --pat",
      "token", given == AdminToken::Kind::runner_token ? briefly : for_a_new_token);
}

}  // namespace

Task<std::string> access_token_of(Connection connection, GitHubUrl url, AdminToken token) {
  if (token.kind == AdminToken::Kind::app_key) token.value = co_await exchange_app_key(connection, url, token);
  co_return token.value;
}

Task<Tenant> request_tenant(Connection connection, GitHubUrl url, AdminToken token) {
  const ServiceClient client = co_await authorize(std::move(connection), url, token, true);
  const Json tenant = co_await ask_for_tenant(client, url, token.kind, true);
  Tenant result{json_string(tenant, "url"), json_string(tenant, "token")};
  co_return result;
}

Task<std::unique_ptr<Registrar>> Registrar::connect(Connection connection, GitHubUrl url, AdminToken token,
                                                    Purpose purpose) {
  const bool adding = purpose == Purpose::add;
  const ServiceClient client = co_await authorize(connection, url, token, adding);
  if (purpose == Purpose::remove_by_admin_flow) co_return std::make_unique<AdminRegistrar>(client, url, "");
  const Json tenant = co_await ask_for_tenant(client, url, token.kind, adding);
  const std::string tenant_url = json_string(tenant, "url");
  if (json_bool(tenant, "use_v2_flow")) co_return std::make_unique<AdminRegistrar>(client, url, tenant_url);
  co_return std::make_unique<PipelinesRegistrar>(connection, url, tenant_url, json_string(tenant, "token"));
}

}  // namespace harrier::protocol
