#include "protocol/runner/config_refresh.hpp"

#include "base/log.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "base/text/unicode.hpp"
#include "protocol/pipelines_client.hpp"
#include "protocol/runner/runner_credential.hpp"

namespace harrier::protocol {
namespace {

constexpr std::chrono::seconds refresh_limit{30};

[[noreturn]] void refuse_refresh(std::string_view why) {
  throw ServiceError(ServiceError::Kind::rejected, fmt::format("cannot refresh the configuration: {}", why));
}

Json settings_file(const Registration& registration) {
  Json file{
      {"agentId", registration.id}, {"agentName", registration.name},          {"poolId", registration.group_id},
      {"disableUpdate", true},      {"serverUrl", registration.pipelines_url}, {"gitHubUrl", registration.github_url},
      {"workFolder", "_work"}};
  if (registration.ephemeral) file["ephemeral"] = true;
  if (registration.admin_flow) file["useRunnerAdminFlow"] = true;
  if (!registration.broker_url.empty()) file.update({{"useV2Flow", true}, {"serverUrlV2", registration.broker_url}});
  return file;
}

Json credentials_file(const Registration& registration) {
  Json data{{"clientId", registration.client_id},
            {"authorizationUrl", registration.authorization_url},
            {"requireFipsCryptography", registration.padding == RsaPadding::pss ? "True" : "False"}};
  if (!registration.token_url.empty()) data["oauthEndpointUrl"] = registration.token_url;
  return {{"scheme", "OAuth"}, {"data", std::move(data)}};
}

void take_settings(const Json& file, Registration& registration) {
  if (json_integer(file, "agentId") != registration.id || json_string(file, "agentName") != registration.name)
    refuse_refresh("the new settings are another runner's");
  const SessionAddress address{json_integer(file, "poolId"), json_string(file, "serverUrl"),
                               json_bool(file, "useV2Flow") ? json_string(file, "serverUrlV2") : ""};
  if (address.pipelines_url.empty() && address.broker_url.empty()) refuse_refresh("the new settings name no server");
  registration.migrated_address = address;
}

void take_credentials(const Json& file, Registration& registration) {
  const Json& data = json_object(file, "data");
  if (json_string(file, "scheme") != "OAuth" || json_string(data, "clientId") != registration.client_id ||
      json_string(data, "authorizationUrl") != registration.authorization_url) {
    refuse_refresh("the new credentials are another runner's");
  }
  registration.migrated_authorization_url = json_string(data, "authorizationUrlV2");
}

/// False if the server has no change.
Task<bool> exchange_file(const PipelinesClient* client, Registration* registration, ConfigRefresh asked) {
  const std::vector<std::string> id = split_list(asked.runner, "/");
  const std::string own_id = std::to_string(registration->id);
  if (id.size() != 4 || id.back() != own_id) refuse_refresh("the request is for another runner");
  const std::string kind = to_lower(asked.kind);
  if ((kind != "runner" && kind != "credentials") || !iequals(asked.service, "pipelines"))
    refuse_refresh("the request is of an unknown kind");
  const Json file = kind == "runner" ? settings_file(*registration) : credentials_file(*registration);
  HttpRequest request = client->request("POST", refresh_resource, {{"agentId", own_id}, {"configType", kind}}, {},
                                        base64_encode(dump_json(file, 2)));
  request.timeout = refresh_limit;
  const HttpResponse reply = co_await client->call(std::move(request), "refresh the configuration");
  const std::string encoded = json_string(try_parse_json(reply.body).value_or(Json()), "value");
  if (encoded.empty()) co_return false;
  const Json fresh = try_parse_json(decode_text_file(base64_decode(encoded).value_or(""))).value_or(Json());
  (kind == "runner" ? take_settings : take_credentials)(fresh, *registration);
  co_return true;
}

/// The server follows a migration by these reports. One that is lost costs nothing here.
Task<> report_refresh(const PipelinesClient* client, const Registration* registration, std::string outcome) {
  try {
    HttpRequest request = client->request(
        "PUT", update_state_resource,
        {{"poolId", std::to_string(registration->group_id)}, {"agentId", std::to_string(registration->id)}},
        {{"currentState", "RefreshConfig"}, {"updateTrace", outcome}}, {});
    request.timeout = refresh_limit;
    co_await client->call(std::move(request), "report a refresh");
  } catch (const ServiceError& error) {
    log_debug("{}", error.what());
  }
}

}  // namespace

Task<std::optional<Registration>> refresh_config(Connection connection, Registration registration,
                                                 ConfigRefresh asked) {
  if (registration.pipelines_url.empty()) refuse_refresh("this runner knows no pipelines service");
  const auto credential =
      std::make_shared<RunnerCredential>(connection, registration, RunnerCredential::Audience::pipelines);
  PipelinesClient client(connection, credential, registration.pipelines_url);
  co_await client.locate();
  std::string failure;
  try {
    const bool has_changed = co_await exchange_file(&client, &registration, asked);
    if (!has_changed) co_return std::nullopt;
  } catch (const ServiceError& error) {
    failure = error.what();
  }
  const std::string outcome = failure.empty() ? fmt::format("The {} file was updated.", to_lower(asked.kind)) : failure;
  co_await report_refresh(&client, &registration, outcome);
  if (!failure.empty()) throw ServiceError(ServiceError::Kind::rejected, failure);
  co_return registration;
}

}  // namespace harrier::protocol
