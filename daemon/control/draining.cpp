#include "daemon/control/draining.hpp"

#include "base/text/json.hpp"

namespace harrier::daemon {

/// Runners keep their pool's name when there is no configuration.
std::set<std::string> pool_names(const config::Config& config, const StateFolder& state, const Drains& drains) {
  std::set<std::string> names = drains.pools;
  for (const config::Pool& pool : config.pools) names.insert(to_lower(pool.name));
  for (const StoredRunner& runner : state.readable_runners()) names.insert(to_lower(runner.pool));
  names.erase("");
  return names;
}

std::vector<Outage> present_outages(const Intake& intake, const DeviceManager& devices) {
  std::vector<Outage> present;
  if (intake.drains().host) present.push_back({"host", "", "drain"});
  for (const std::string& pool : intake.drains().pools) present.push_back({"pool", pool, "drain"});
  for (const auto& [name, mark] : devices.marks()) {
    if (mark.drained) present.push_back({"device", name, "drain"});
    if (!mark.quarantine.empty()) present.push_back({"device", name, "quarantine", mark.quarantine});
  }
  return present;
}

Json change_intake(const Json& request, const std::set<std::string>& pools, Intake& intake, DeviceManager& devices) {
  const bool draining = json_string(request, "command") == "drain";
  const std::string either = json_string(request, "name");
  const bool is_pool = pools.contains(to_lower(either));
  const std::string pool = to_lower(is_pool ? either : json_string(request, "pool"));
  const std::string device = is_pool || either.empty() ? json_string(request, "device") : either;

  if (!device.empty()) {
    draining ? devices.drain(device) : devices.resume(device);
    return {{"kind", "device"}, {"name", device}};
  }
  Drains drains = intake.drains();
  if (pool.empty()) {
    intake.set_drains(draining ? Drains{true, drains.pools} : Drains());
    for (const DeviceStatus& each : draining ? std::vector<DeviceStatus>() : devices.devices())
      devices.resume(each.device.id);
    return {{"kind", "host"}};
  }
  if (!pools.contains(pool))
    throw UsageError("there is no pool named '{}'; the pools are: {}", pool,
                     pools.empty() ? "(none)" : join({pools.begin(), pools.end()}, ", "));
  if (!draining && drains.host) throw UsageError("the whole host is drained; run `harrier resume` with no pool");
  if (draining) drains.pools.insert(pool);
  if (!draining) drains.pools.erase(pool);
  intake.set_drains(std::move(drains));
  return {{"kind", "pool"}, {"name", pool}};
}

}  // namespace harrier::daemon
