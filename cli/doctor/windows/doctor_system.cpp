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
  co_return findings;
}

}  // namespace harrier::cli
