// What `harrier doctor --report` records of a host. It reads no variable and no file of the operator's.
#include "base/crypto/crypto.hpp"
#include "base/text/json.hpp"
#include "base/version.hpp"
#include "cli/doctor/doctor_findings.hpp"
#include "cli/host/this_host.hpp"
#include "devices/health/probe.hpp"
#include "executors/host.hpp"
#include "protocol/service_client.hpp"

namespace harrier::cli {
Task<Json> describe_host(const ExaminedHost* examined) {
  const devices::HostSettings& hardware = examined->config.hardware;
  Json report{{"version", 1},
              {"harrier", harrier_version()},
              {"implements", protocol::default_runner_version},
              {"written_at", format_time(WallClock::now(), 0)}};
  report["host"] = {{"system", os_description()}, {"architecture", architecture()}, {"root", is_root()}};
  const Json survey = co_await survey_hardware(examined->config, examined->state_dir);
  const Json answers = co_await devices::trace_nvidia_driver(hardware);
  const StringMap isolation = co_await executors::try_isolation(examined->state_dir);
  report["discovery"] = survey;
  report["driver"]["nvml"] = answers;
  describe_system(hardware, report);
  report["isolation"] = isolation;
  co_return report;
}

}  // namespace harrier::cli
