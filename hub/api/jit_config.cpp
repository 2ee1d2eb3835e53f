#include "hub/api/jit_config.hpp"

#include "base/text/encoding.hpp"
#include "base/text/json.hpp"

namespace harrier::hub {
namespace {

std::string padded_base64(const std::string& number, std::size_t size) {
  return base64_encode(std::string(size - std::min(size, number.size()), '\0') + number);
}

}  // namespace

Task<RsaNumbers> generate_runner_key() {
  RsaNumbers key;
  Task<> generating = run_blocking([&key](const std::stop_token&) { key = RsaKey::generate().numbers(); });
  co_await std::move(generating);
  co_return key;
}

Runner jit_runner(std::string name, const RsaNumbers& key, const std::string& origin) {
  return {.name = std::move(name),
          .ephemeral = true,
          .disable_update = true,
          .modulus = key.modulus,
          .exponent = key.exponent,
          .authorization_url = origin + std::string(token_path)};
}

std::string encode_jit_config(const HubParts& hub, const Runner& runner, const RsaNumbers& key,
                              const std::string& origin, const std::string& work_folder) {
  const std::string path =
      runner.scope.starts_with("enterprises/") ? runner.scope : runner.scope.substr(runner.scope.find('/') + 1);
  Json settings{{"AgentId", std::to_string(runner.id)},
                {"AgentName", runner.name},
                {"DisableUpdate", "True"},
                {"Ephemeral", "True"},
                {"PoolId", std::to_string(runner.group_id)},
                {"PoolName", hub.runners.group_of(runner)},
                {"ServerUrl", origin + std::string(pipelines_path)},
                {"GitHubUrl", origin + '/' + path},
                {"WorkFolder", work_folder}};
  if (!hub.options.legacy) settings.update({{"UseV2Flow", "True"}, {"ServerUrlV2", origin + std::string(broker_path)}});
  const Json credentials{{"Scheme", "OAuth"},
                         {"Data",
                          {{"ClientId", runner.client_id},
                           {"AuthorizationUrl", runner.authorization_url},
                           {"RequireFipsCryptography", "True"}}}};
  const Json numbers{{"d", padded_base64(key.d, 256)},
                     {"dp", padded_base64(key.dp, 128)},
                     {"dq", padded_base64(key.dq, 128)},
                     {"exponent", base64_encode(key.exponent)},
                     {"inverseQ", padded_base64(key.inverse_q, 128)},
                     {"modulus", base64_encode(key.modulus)},
                     {"p", padded_base64(key.p, 128)},
                     {"q", padded_base64(key.q, 128)}};
  return base64_encode(dump_json({{".runner", base64_encode(dump_json(settings))},
                                  {".credentials", base64_encode(dump_json(credentials))},
                                  {".credentials_rsaparams", base64_encode(dump_json(numbers))}}));
}

}  // namespace harrier::hub
