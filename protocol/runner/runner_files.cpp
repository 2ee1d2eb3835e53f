#include "protocol/runner/runner_files.hpp"

#include "base/error.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "base/text/unicode.hpp"

namespace harrier::protocol {
namespace {

/// Null if it is missing or damaged.
Json optional_file(const StringMap& files, std::string_view name) {
  Json file = try_parse_json(decode_text_file(value_or_empty(files, name))).value_or(Json());
  return file.is_object() ? file : Json();
}

Json required_file(const StringMap& files, std::string_view name) {
  Json file = optional_file(files, name);
  if (file.is_null()) throw Error("its {} is {}", name, files.contains(name) ? "damaged" : "missing");
  return file;
}

RsaKey read_key(const Json& parameters) {
  const auto number = [&](const char* name) {
    std::string bytes = base64_decode(json_string(parameters, name)).value_or("");
    if (bytes.empty()) throw Error("its key has no '{}'", name);
    return bytes;
  };
  return RsaKey::from_numbers({number("modulus"), number("exponent"), number("d"), number("p"), number("q"),
                               number("dp"), number("dq"), number("inverseQ")});
}

bool is_oauth(const Json& credentials) {
  return iequals(json_string(credentials, "scheme"), "OAuth");
}

}  // namespace

Registration parse_runner_files(const StringMap& files) {
  // The server can send a runner new settings and credentials, which then come before those of its registration.
  Json runner = optional_file(files, ".runner_migrated");
  if (json_string(runner, "agentName").empty()) runner = required_file(files, ".runner");
  Json credentials = optional_file(files, ".credentials_migrated");
  if (!is_oauth(credentials)) credentials = required_file(files, ".credentials");
  if (!is_oauth(credentials)) throw Error("its .credentials is not of the OAuth scheme");
  const Json& data = json_object(credentials, "data");

  Registration registration{.github_url = json_string(runner, "gitHubUrl"),
                            .id = json_integer(runner, "agentId"),
                            .name = json_string(runner, "agentName"),
                            .group_id = json_integer(runner, "poolId"),
                            .ephemeral = json_bool(runner, "ephemeral"),
                            .admin_flow = json_bool(runner, "useRunnerAdminFlow"),
                            .pipelines_url = json_string(runner, "serverUrl"),
                            .broker_url = json_bool(runner, "useV2Flow") ? json_string(runner, "serverUrlV2") : "",
                            .client_id = json_string(data, "clientId"),
                            .authorization_url = json_string(data, "authorizationUrl"),
                            .token_url = json_string(data, "oauthEndpointUrl"),
                            .padding = json_bool(data, "requireFipsCryptography") ? RsaPadding::pss : RsaPadding::pkcs1,
                            .key = read_key(required_file(files, ".credentials_rsaparams"))};
  const Json first_credentials = optional_file(files, ".credentials");
  if (!json_member(json_object(first_credentials, "data"), "enableAuthMigrationByDefault").is_null()) {
    registration.migrated_authorization_url = json_string(data, "authorizationUrlV2");
  }
  if (registration.name.empty() || registration.client_id.empty() || registration.authorization_url.empty() ||
      (registration.pipelines_url.empty() && registration.broker_url.empty())) {
    throw Error("its files name no runner, client or server");
  }
  return registration;
}

}  // namespace harrier::protocol
