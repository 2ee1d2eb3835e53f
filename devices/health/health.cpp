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
  const std::string id = harrier::boot_id();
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
    const auto names_it = [&holder](const std::string& name) {
      if (!platform().ignores_case) return name == holder.name;
      return iequals(name, holder.name) || iequals(name + std::string(platform().program_suffix), holder.name);
    };
    if (std::ranges::none_of(health.ignored_processes, names_it))
      return fmt::format("it is in use by process {}{}", holder.pid,
                         holder.name.empty() ? "" : " (" + holder.name + ')');
    used -= static_cast<std::int64_t>(holder.memory_bytes);
  }
  // On Grace chips the GPU's memory is also the kernel's, which fills it with its file cache.
  const bool is_kernels =
      contains(device.model, "GH200") || contains(device.model, "GB200") || contains(device.model, "GB300");
  if (is_kernels || reading.shows_a_desktop || health.idle_memory == 0 || std::cmp_less_equal(used, health.idle_memory))
    return {};
  return fmt::format("{} of its memory is still in use", format_size(used));
}

Task<std::string> Inspector::run_operators(std::string command, std::string kind, Duration limit,
                                           const Device* device) const {
  constexpr std::size_t longest_quote = 300;
  ProcessSpec spec = shell_command(command);
  spec.environment = current_environment();
  Lease lease = Lease::of({*device}, inventory_);
  lease.visible_devices = VisibleDevices::set;
  lease.set_variables(View::whole_host, spec.environment);
  spec.environment["HARRIER_DEVICE_BUS_ID"] = device->bus_id;
  const std::optional<CommandOutput> output = co_await run_command_within(std::move(spec), limit);
  if (!output) co_return fmt::format("the {} command did not end within {}", kind, format_duration(limit));
  if (output->exit_code == 0) co_return std::string();
  const std::string said = repair_utf8(trim(output->out + output->err));
  co_return fmt::format("the {} command exited with code {}{}{}", kind, output->exit_code, said.empty() ? "" : ": ",
                        without_control_characters(utf16_prefix(said.substr(said.rfind('\n') + 1), longest_quote)));
}

Task<std::string> Inspector::run_probe_command(const Device* device) const {
  const std::string probe = device->probe_command.empty() ? settings_.health.probe_command : device->probe_command;
  std::string complaint;
  if (!probe.empty()) complaint = co_await run_operators(probe, "probe", settings_.health.timeout, device);
  co_return complaint;
}

Verdict Inspector::assess(const Device& device, const Reading& reading) const {
  Mark mark = ledger_.mark(device);
  if (mark.faulty_in_boot == boot_id()) return {mark.quarantine};
  if (reading.uncorrected_errors >= 0) {
    mark.seen_errors = reading.uncorrected_errors;
    mark.accepted_errors = std::min(mark.accepted_errors, mark.seen_errors);
    ledger_.set_mark(device, mark);
  }
  Verdict verdict{find_complaint(device, reading, mark, settings_.health)};
  verdict.is_busy = !verdict.complaint.empty() && find_sickness(reading, mark).empty();
  return verdict;
}

Task<std::string> Inspector::judge(const Device* device) const {
  const SteadyClock::time_point start = SteadyClock::now();
  Verdict verdict;
  // A driver frees memory a while after its user's death, and sends no word of it.
  for (Duration pause(20);; pause = std::min(2 * pause, Duration(1000))) {
    const Reading reading = co_await take_reading(settings_, *device);
    verdict = assess(*device, reading);
    if (!verdict.is_busy || elapsed_since(start) >= settings_.health.settle) break;
    co_await sleep_for(pause);
  }
  if (verdict.complaint.empty()) verdict.complaint = co_await run_probe_command(device);
  co_return verdict.complaint;
}

Task<> Inspector::vet_one(const Device* device, std::optional<Reading> reading, Verdict* verdict) const {
  if (!reading) reading = co_await take_reading(settings_, *device);
  *verdict = assess(*device, *reading);
  if (verdict->complaint.empty()) verdict->complaint = co_await run_probe_command(device);
}

Task<std::vector<Verdict>> Inspector::vet(std::vector<Device> devices, std::vector<Reading> readings) const {
  const Loop loop = co_await current_loop;
  if (readings.empty() && devices.size() == 1) readings.push_back(unanswered_reading(settings_.health));
  std::vector<Verdict> verdicts(devices.size());
  TaskGroup checks(loop);
  for (std::size_t at = 0; at < devices.size(); ++at) {
    // One device that hangs silences the probe of them all, so then each gets its own.
    std::optional<Reading> reading;
    if (at < readings.size()) reading = readings[at];
    checks.spawn(vet_one(&devices[at], std::move(reading), &verdicts[at]));
  }
  co_await checks.join();
  co_return verdicts;
}

void Inspector::pass_over(const Device& device, Hold& hold, const std::string& complaint) const {
  Mark mark = ledger_.mark(device);
  mark.quarantine = complaint;
  ledger_.set_mark(device, mark);
  hold.disown();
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
