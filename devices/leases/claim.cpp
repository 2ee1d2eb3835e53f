#include "devices/leases/claim.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "devices/leases/lease.hpp"

namespace harrier::devices {

namespace {

/// The candidates, by whether a job may have them.
struct Supply {
  std::vector<Device> free;
  /// Now or once their job is over.
  std::vector<Device> usable;
};

Supply supply_of(const Ledger& ledger, const std::vector<Device>& candidates, bool with_drained) {
  Supply supply;
  for (const Device& device : candidates) {
    const Standing standing = ledger.standing(device);
    if (!standing.mark.quarantine.empty() || (standing.mark.drained && !with_drained)) continue;
    supply.usable.push_back(device);
    if (standing.state == DeviceState::free || standing.state == DeviceState::drained) supply.free.push_back(device);
  }
  return supply;
}

/// All of them, or none.
std::vector<HeldDevice> try_hold_all(const Ledger& ledger, const std::vector<Device>& devices,
                                     const Claimant& claimant) {
  std::vector<HeldDevice> held;
  for (const Device& device : devices) {
    if (std::optional<Hold> hold = ledger.try_hold(device, claimant)) held.push_back({device, std::move(*hold)});
  }
  if (held.size() == devices.size()) return held;
  for (HeldDevice& each : held) each.hold.hand_over();
  return {};
}

}  // namespace

std::string describe_standings(const Ledger& ledger, const std::vector<Device>& devices) {
  std::map<std::string, std::vector<std::string>> names;
  for (const Device& device : devices) {
    const Standing standing = ledger.standing(device);
    std::string text(state_name(standing.state));
    if (standing.state == DeviceState::leased) text += " to " + standing.claimant->runner_name;
    if (standing.state == DeviceState::quarantined) text += " (" + standing.mark.quarantine + ')';
    if (standing.state != DeviceState::free) names[text].push_back(device.name);
  }
  std::vector<std::string> parts;
  for (const auto& [text, some] : names) parts.push_back(join(some, ", ") + ": " + text);
  std::ranges::sort(parts);
  return join(parts, "; ");
}

Task<std::vector<HeldDevice>> acquire_devices(const Inspector* inspector, Request request, Claimant claimant,
                                              std::function<void(std::string_view)> say,
                                              SteadyClock::time_point arrival) {
  const Loop loop = co_await current_loop;
  const Ledger& ledger = inspector->ledger();
  const std::vector<Device> candidates = request.candidates(inspector->inventory());
  const auto count = static_cast<std::size_t>(request.count);
  std::optional<LedgerWatch> watch;
  std::unique_ptr<PlaceInLine> place;
  SteadyClock::time_point last_hope = SteadyClock::now();
  for (std::string said;;) {
    Supply supply = supply_of(ledger, candidates, false);
    // A job that was on its way when a device was drained is still run.
    if (choose_devices(supply.usable, count).empty()) supply = supply_of(ledger, candidates, true);
    const bool has_hope = !choose_devices(supply.usable, count).empty();
    // One that cannot be served does not hold up those who can.
    if (!has_hope) place.reset();
    if (has_hope && !place) place = ledger.join_line(claimant, candidates, arrival);
    if (has_hope) last_hope = SteadyClock::now();

    const std::size_t ahead = has_hope ? ledger.line_for(candidates, place.get()).size() : 0;
    if (has_hope && ahead == 0) {
      std::vector<HeldDevice> held = try_hold_all(ledger, choose_devices(supply.free, count), claimant);
      if (!held.empty()) co_return held;
    }
    if (!watch) {
      watch.emplace(loop, ledger);
      continue;
    }
    std::string why = inspector->inventory().faults.empty() || has_hope ? describe_standings(ledger, candidates)
                                                                        : inspector->inventory().faults.front();
    const Duration patience = inspector->settings().health.wait_limit - elapsed_since(last_hope);
    if (!has_hope && patience <= Duration())
      throw Error("This host cannot give the job {} healthy device(s): {}.", count, why);
    std::string line = fmt::format("Waiting for {} device(s), {}. {}", count,
                                   ahead == 0 ? "first in line" : fmt::format("behind {} other job(s)", ahead), why);
    // A neighbour that is just taking its own devices is not worth a line.
    if (line != said && choose_devices(supply.free, count).empty()) say(said = std::move(line));
    co_await with_timeout(watch->changed(), has_hope ? std::chrono::hours(1) : patience);
  }
}

}  // namespace harrier::devices
