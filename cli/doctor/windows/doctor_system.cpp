#include "base/net/curl_client.hpp"
#include "base/net/http_server.hpp"
#include "base/text/json.hpp"
#include "cli/doctor/doctor_findings.hpp"
#include "executors/host.hpp"

namespace harrier::cli {
namespace {

/// It runs in the default shell, which may be Windows PowerShell 5.1.
constexpr const char* self_test_script = R"ps(
if ($env:HARRIER_DEVICE_IDS -match '^(GPU|MIG)-') {
  $said = '{"ask": "cuda"}' | & $env:HARRIER_PROGRAM probe
  "SELF-TEST $env:WHERE cuda $said for $env:HARRIER_DEVICE_IDS"
}
Set-Content action.yml 'runs: {using: node24, main: self-test.js}'
Set-Content self-test.js $env:ACTION
"SELF-TEST $env:WHERE done $(if ($env:HARRIER_DEVICES) { $env:HARRIER_DEVICES } else { 'no device' })"
)ps";

Task<> answer_anything(Exchange* exchange) {
  return exchange->reply({});
}

/// Here Windows itself judges a server's certificate.
Task<Finding> try_unknown_authority() {
  const Loop loop = co_await current_loop;
  HttpServer server(loop, {}, issue_server_certificate(make_certificate_authority("Harrier's trial"), {"127.0.0.1"}),
                    answer_anything);
  const std::unique_ptr<HttpClient> http = make_http_client(loop, {.environment = StringMap()});
  HttpRequest request{.url = "https://" + server.address().authority()};
  std::optional<HttpResponse> response;
  Finding finding{"certificates", Finding::Verdict::error, "a server that no authority vouches for was trusted"};
  try {
    co_await race(store_result(http->send(std::move(request)), &response), server.serve());
  } catch (const NetworkError& error) {
    const bool is_refused = error.kind == NetworkError::Kind::untrusted;
    finding.verdict = is_refused ? Finding::Verdict::ok : Finding::Verdict::warning;
    finding.detail =
        is_refused ? "a server that no authority vouches for was refused" : fmt::format("not tried: {}", error.what());
  }
  co_return finding;
}

}  // namespace

std::string_view how_to_get_node() {
  return "install Harrier again, or name a Node 24 under [node]";
}

Json self_test_step() {
  return {{"run", self_test_script}};
}

void describe_system(const devices::HostSettings&, Json&) {}

Task<std::vector<Finding>> examine_isolation(const ExaminedHost* examined) {
  using enum Finding::Verdict;
  const StringMap trials = co_await executors::try_isolation(examined->state_dir);
  std::vector<Finding> findings;
  for (const auto& [key, result] : trials) {
    const auto sets_it = [&key](const config::Pool* pool) {
      const executors::Confinement& limits = pool->confinement;
      return key == "memory" ? limits.memory != 0 : key == "cpus" ? limits.cpus != 0 : limits.processes != 0;
    };
    const bool is_set = std::ranges::any_of(examined->config.all_pools(), sets_it);
    findings.push_back(result == "works" ? Finding{"isolation." + key, ok, "the limit binds"}
                                         : Finding{"isolation." + key, is_set ? error : warning,
                                                   "the limit does not bind: " + result});
  }
  Finding trust = co_await try_unknown_authority();
  findings.push_back(std::move(trust));
  co_return findings;
}

}  // namespace harrier::cli
