#include "protocol/registration.hpp"

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/host.hpp"
#include "base/json.hpp"
#include "base/url.hpp"

namespace harrier::protocol {
namespace {

bool is_hosted(std::string_view host) {
  if (is_switched_on(environment_variable("GITHUB_ACTIONS_RUNNER_FORCE_GHES"))) return false;
  return host == "github.com" || host == "github.localhost" || host.ends_with(".ghe.com") ||
         host.ends_with(".ghe.localhost");
}

[[noreturn]] void refuse_jit_config(std::string_view cause) {
  throw UsageError("the JIT configuration is unusable: {}; pass the whole `encoded_jit_config` that GitHub returned",
                   cause);
}

Json decode_json(std::string_view base64) {
  return try_parse_json(base64_decode(base64).value_or("")).value_or(Json());
}

Json jit_file(const Json& files, std::string_view name) {
  Json file = decode_json(json_string(files, name));
  if (!file.is_object()) refuse_jit_config(fmt::format("its {} is missing or damaged", name));
  return file;
}

RsaKey jit_key(const Json& parameters) {
  const auto number = [&](const char* name) {
    std::string bytes = base64_decode(json_string(parameters, name)).value_or("");
    if (bytes.empty()) refuse_jit_config(fmt::format("its key has no '{}'", name));
    return bytes;
  };
  return RsaKey::from_numbers({number("modulus"), number("exponent"), number("d"), number("p"), number("q"),
                               number("dp"), number("dq"), number("inverseQ")});
}

}  // namespace

GitHubUrl GitHubUrl::parse(std::string_view url) {
  std::optional<Url> parsed = Url::parse(trim(url));
  std::vector<std::string> parts = parsed ? split_list(parsed->path, "/") : std::vector<std::string>();
  if (!parsed || (parsed->scheme != "https" && parsed->scheme != "http") || parts.empty() || parts.size() > 2) {
    throw UsageError(
        "'{}' is not the URL of a repository, organisation or enterprise; give one such as "
        "https://github.com/OWNER/REPO, https://github.com/ORG or https://github.com/enterprises/NAME",
        printable_url(url));
  }
  if (parts.size() == 2 && parts[1].ends_with(".git")) parts[1].resize(parts[1].size() - 4);
  if (parsed->host == "www.github.com") parsed->host = "github.com";

  GitHubUrl result{.text = parsed->origin() + '/' + join(parts, "/"), .hosted = is_hosted(parsed->host)};
  result.api = result.hosted ? parsed->scheme + "://api." + parsed->authority() : parsed->origin() + "/api/v3";
  if (parts.size() == 1) {
    result.scope = "orgs/" + parts[0];
  } else {
    result.scope = iequals(parts[0], "enterprises") ? "enterprises/" + parts[1] : "repos/" + join(parts, "/");
  }
  return result;
}

std::vector<std::string> default_labels() {
  return {"self-hosted", "Linux", std::string(architecture())};
}

Registration parse_jit_config(std::string_view encoded) {
  const Json files = decode_json(encoded);
  if (!files.is_object()) refuse_jit_config("it is not base64 of a JSON object");
  const Json runner = jit_file(files, ".runner");
  const Json credentials = json_object(jit_file(files, ".credentials"), "data");

  Registration registration{
      .github_url = json_string(runner, "gitHubUrl"),
      .id = json_integer(runner, "agentId"),
      .name = json_string(runner, "agentName"),
      .group_id = json_integer(runner, "poolId"),
      .ephemeral = true,
      .pipelines_url = json_string(runner, "serverUrl"),
      .broker_url = json_bool(runner, "useV2Flow") ? json_string(runner, "serverUrlV2") : "",
      .client_id = json_string(credentials, "clientId"),
      .authorization_url = json_string(credentials, "authorizationUrl"),
      .token_url = json_string(credentials, "oauthEndpointUrl"),
      .padding = json_bool(credentials, "requireFipsCryptography") ? RsaPadding::pss : RsaPadding::pkcs1,
      .key = jit_key(jit_file(files, ".credentials_rsaparams"))};
  if (!json_member(credentials, "enableAuthMigrationByDefault").is_null()) {
    registration.migrated_authorization_url = json_string(credentials, "authorizationUrlV2");
  }
  if (registration.name.empty() || registration.client_id.empty() || registration.authorization_url.empty() ||
      (registration.pipelines_url.empty() && registration.broker_url.empty())) {
    refuse_jit_config("it names no runner, client or server");
  }
  return registration;
}

}  // namespace harrier::protocol
