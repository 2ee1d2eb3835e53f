#include "devices/health/health.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/os/host.hpp"
#include "base/os/process.hpp"
#include "base/text/unicode.hpp"
#include "devices/health/probe.hpp"
#include "devices/leases/lease.hpp"

namespace harrier::devices {
namespace {

std::string boot_id() {
  const std::string id = read_attribute("/proc/sys/kernel/random/boot_id");
  return id.empty() ? "unknown" : id;
}

std::string find_sickness(const Reading& reading, const Mark& mark) {
  if (!reading.fault.empty() || reading.uncorrected_errors <= mark.accepted_errors) return reading.fault;
  return fmt::format("its memory has had {} uncorrected ECC error(s)", reading.uncorrected_errors);
}

}  // namespace

std::string find_complaint(const Device& device, const Reading& reading, const Mark& mark,
                           const HealthSettings& health) {
  if (std::string sickness = find_sickness(reading, mark); !sickness.empty()) return sickness;
  std::int64_t used = reading.memory_used_bytes;
  for (const Holder& holder : reading.holders) {
    if (std::ranges::count(health.ignored_processes, holder.name) == 0)
      return fmt::format("it is in use by process {}{}", holder.pid,
                         holder.name.empty() ? "" : " (" + holder.name + ')');
    used -= static_cast<std::int64_t>(holder.memory_bytes);
  }
  // On Grace chips the GPU's memory is also the kernel's, which fills it with its file cache.
  const bool is_kernels =
      contains(device.model, "GH200") || contains(device.model, "GB200") || contains(device.model, "GB300");
  if (is_kernels || health.idle_memory == 0 || std::cmp_less_equal(used, health.idle_memory)) return {};
  return fmt::format("{} of its memory is still in use", format_size(used));
}

Task<std::string> Inspector::run_operators(std::string command, std::string kind, Duration limit,
                                           const Device* device) const {
  constexpr std::size_t longest_quote = 300;
  ProcessSpec spec{.program = "/bin/sh",
                   .arguments = {"sh", "-c", std::move(command)},
                   .environment = current_environment(),
                   .directory = "/"};
  Lease::of({*device}, inventory_).set_variables(View::whole_host, spec.environment);
  spec.environment["HARRIER_DEVICE_BUS_ID"] = device->bus_id;
  const std::optional<CommandOutput> output = co_await run_command_within(std::move(spec), limit);
  if (!output) co_return fmt::format("the {} command did not end within {}", kind, format_duration(limit));
  if (output->exit_code == 0) co_return std::string();
  const std::string said = repair_utf8(trim(output->out + output->err));
  co_return fmt::format("the {} command exited with code {}{}{}", kind, output->exit_code, said.empty() ? "" : ": ",
                        without_control_characters(utf16_prefix(said.substr(said.rfind('\n') + 1), longest_quote)));
}

Task<std::string> Inspector::judge(const Device* device) const {
  const HealthSettings& health = settings_.health;
  const SteadyClock::time_point start = SteadyClock::now();
  std::string complaint;
  // A driver frees memory a while after its user's death, and sends no word of it.
  for (Duration pause(20);; pause = std::min(2 * pause, Duration(1000))) {
    const Reading reading = co_await take_reading(settings_, *device);
    Mark mark = ledger_.mark(*device);
    if (mark.faulty_in_boot == boot_id()) co_return mark.quarantine;
    if (reading.uncorrected_errors >= 0) {
      mark.seen_errors = reading.uncorrected_errors;
      mark.accepted_errors = std::min(mark.accepted_errors, mark.seen_errors);
      ledger_.set_mark(*device, mark);
    }
    complaint = find_complaint(*device, reading, mark, health);
    if (complaint.empty() || !find_sickness(reading, mark).empty() || elapsed_since(start) >= health.settle) break;
    co_await sleep_for(pause);
  }
  const std::string probe = device->probe_command.empty() ? health.probe_command : device->probe_command;
  if (complaint.empty() && !probe.empty()) complaint = co_await run_operators(probe, "probe", health.timeout, device);
  co_return complaint;
}

std::string Inspector::conclude(const Device& device, Hold hold, const std::string& complaint) const {
  Mark mark = ledger_.mark(device);
  mark.quarantine = complaint;
  if (complaint.empty()) mark.faulty_in_boot.clear();
  ledger_.set_mark(device, mark);
  if (complaint.empty()) hold.hand_over();
  return complaint;
}

Task<std::string> Inspector::check(Device device, Hold hold) const {
  const std::string complaint = co_await judge(&device);
  co_return conclude(device, std::move(hold), complaint);
}

Task<std::string> Inspector::check_or_reset(Device device, Hold hold) const {
  const std::string reset = device.reset_command.empty() ? settings_.health.reset_command : device.reset_command;
  std::string complaint = co_await judge(&device);
  if (!complaint.empty() && !reset.empty()) {
    const std::string failure = co_await run_operators(reset, "reset", settings_.health.reset_timeout, &device);
    if (failure.empty()) {
      Mark mark = ledger_.mark(device);
      mark.faulty_in_boot.clear();
      ledger_.set_mark(device, mark);
      complaint = co_await judge(&device);
    } else if (!contains(complaint, "; the reset command")) {
      complaint += "; " + failure;
    }
  }
  co_return conclude(device, std::move(hold), complaint);
}

void Inspector::condemn(const Device& device, const std::string& reason) const {
  Mark mark = ledger_.mark(device);
  mark.quarantine = reason;
  mark.faulty_in_boot = boot_id();
  ledger_.set_mark(device, mark);
}

void Inspector::pardon(const Device& device) const {
  const std::int64_t errors = ledger_.mark(device).seen_errors;
  ledger_.set_mark(device, {.seen_errors = errors, .accepted_errors = errors});
}

}  // namespace harrier::devices
