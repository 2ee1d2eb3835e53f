#include "daemon/on_demand/admission.hpp"

#include <algorithm>
#include <numeric>

namespace harrier::daemon {
namespace {

/// Gathering a host for one job idles about half of it for a job's length. Doing so at most once in this many
/// hostfuls of work keeps that loss near a tenth.
constexpr int hostfuls_allowed_ahead = 4;

}  // namespace

Admission admit(const std::vector<WaitingPool*>& waiting, const Supply& supply, SteadyClock::time_point now) {
  const auto is_overdue = [&](std::size_t at) {
    return waiting[at]->overtaken >= hostfuls_allowed_ahead * supply.devices ||
           now - waiting[at]->since >= waiting[at]->patience;
  };
  std::vector<std::size_t> order(waiting.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t at) {
    return std::tuple(!is_overdue(at), is_overdue(at) ? 0 : -waiting[at]->devices, waiting[at]->since, at);
  });
  Admission admission{.next = waiting.size()};
  for (const std::size_t at : order) {
    if (std::ranges::any_of(admission.held_for, [&](std::size_t held) { return supply.compete(held, at); })) continue;
    if (!supply.fits(at)) {
      if (is_overdue(at)) admission.held_for.push_back(at);
      continue;
    }
    for (std::size_t other = 0; other < waiting.size(); ++other) {
      if (supply.compete(other, at)) waiting[other]->overtaken += waiting[at]->devices;
    }
    waiting[at]->overtaken = 0;
    waiting[at]->since = now;
    admission.next = at;
    break;
  }
  return admission;
}

}  // namespace harrier::daemon
