#include "cli/host/this_host.hpp"

#include "base/os/host.hpp"
#include "base/text/columns.hpp"
#include "base/text/json.hpp"
#include "daemon/control/control_socket.hpp"
#include "daemon/control/status.hpp"
#include "devices/cpu.hpp"
#include "devices/health/probe.hpp"

namespace harrier::cli {

void ConfigFlag::declare(Arguments& arguments) {
  arguments.option("--config", "FILE", &file_,
                   fmt::format("The configuration (default {}, if it exists)", service_config_file().string()));
}

fs::path ConfigFlag::file() const {
  return !file_.empty() ? absolute_path(file_) : is_file(service_config_file()) ? service_config_file() : fs::path();
}

config::Config ConfigFlag::load() const {
  return file().empty() ? config::Config() : config::load_config(file_.empty() ? file() : fs::path(file_));
}

Task<std::string> announce_registrations(fs::path state_dir) {
  try {
    const std::optional<Json> reply =
        co_await daemon::tell_daemon(daemon::StateFolder(state_dir).control_socket(), "reload");
    co_return std::string(reply ? "The running daemon has taken that in." : "Start `harrier serve` to take jobs.");
  } catch (const Error& error) {
    co_return fmt::format("The running daemon could not take that in ({}); mend that, and run `harrier reload`.",
                          error.what());
  }
}

Task<Json> survey_hardware(config::Config config, fs::path state_dir) {
  const devices::Inventory inventory = co_await devices::discover(config.hardware);
  const devices::Cpu cpu = devices::discover_cpu(config.hardware.root);
  Json survey{{"cpu", {{"model", cpu.model}, {"labels", cpu.labels}}},
              {"devices", Json::array()},
              {"faults", inventory.faults}};
  if (inventory.devices.empty()) co_return survey;
  const devices::Ledger ledger(config.hardware, daemon::StateFolder(state_dir).device_marks());
  for (const devices::Device& device : inventory.devices)
    survey["devices"].push_back(daemon::device_json({device, ledger.standing(device)}));
  co_return survey;
}

void print_devices(const Json& devices) {
  std::vector<std::vector<std::string>> rows{{"DEVICE", "MODEL", "MEMORY", "NUMA", "LABELS", "STATE", ""}};
  for (const Json& device : devices) {
    const std::int64_t memory = json_integer(device, "memory_bytes");
    rows.push_back({json_string(device, "name"), json_string(device, "model", "-"),
                    memory == 0 ? "-" : format_size(memory), json_string(device, "numa_node", "-"),
                    join(json_strings(device, "labels"), ","), json_string(device, "state"),
                    json_string(device, "runner", json_string(device, "reason"))});
  }
  fmt::print("{}", format_table(std::move(rows)));
}

}  // namespace harrier::cli
