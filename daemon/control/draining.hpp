#pragma once

#include "base/text/json_fwd.hpp"
#include "daemon/history/job_entry.hpp"
#include "daemon/resources/device_manager.hpp"
#include "daemon/resources/intake.hpp"

namespace harrier::daemon {

/// Carries out a `drain` or `resume` request, which may have a `pool`, a `device`, or a `name` that is either. With
/// none it is for the host, and a `resume` then ends every drain and quarantine. Returns the `kind` and `name` of what
/// it was for. Throws UsageError.
Json change_intake(const Json& request, const std::set<std::string>& pools, Intake& intake, DeviceManager& devices);

/// Every drain and quarantine.
std::vector<Outage> present_outages(const Intake& intake, const DeviceManager& devices);
/// The names that a request may give as its pool, in lower case.
std::set<std::string> pool_names(const config::Config& config, const StateFolder& state, const Drains& drains);

}  // namespace harrier::daemon
