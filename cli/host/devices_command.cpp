#include "base/text/json.hpp"
#include "base/text/unicode.hpp"
#include "cli/host/this_host.hpp"
#include "devices/health/probe_process.hpp"

namespace harrier::cli {
namespace {

class DevicesCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    config_.declare(arguments);
    arguments.flag("--json", &json_, "Print JSON");
  }

  Task<int> run(fs::path state_dir) override {
    const Json survey = co_await survey_hardware(config_.load(), std::move(state_dir));
    if (json_) {
      fmt::print("{}\n", dump_json(survey, 2));
      co_return 0;
    }
    const Json& cpu = json_object(survey, "cpu");
    fmt::print("CPU: {} (labels: {})\n", without_control_characters(json_string(cpu, "model")),
               join(json_strings(cpu, "labels"), ","));
    for (const std::string& fault : json_strings(survey, "faults")) fmt::print("Fault: {}\n", fault);
    if (json_array(survey, "devices").empty()) {
      fmt::print("No accelerator was found. Name others in the configuration, with [[device]].\n");
    } else {
      print_devices(json_array(survey, "devices"));
    }
    co_return 0;
  }

 private:
  ConfigFlag config_;
  bool json_ = false;
};

class ProbeCommand final : public Command {
 public:
  void declare(Arguments&) override {}
  Task<int> run(fs::path) override { devices::run_probe_process(); }
};

}  // namespace

std::unique_ptr<Command> make_devices_command() {
  return std::make_unique<DevicesCommand>();
}

std::unique_ptr<Command> make_probe_command() {
  return std::make_unique<ProbeCommand>();
}

}  // namespace harrier::cli
