#include "daemon/control/draining.hpp"

#include "base/text/json.hpp"

namespace harrier::daemon {
namespace {

/// In lower case. Runners keep their pool's name when there is no configuration.
std::set<std::string> pool_names(const Site& site) {
  std::set<std::string> names = site.drains().pools;
  for (const config::Pool& pool : site.config().pools) names.insert(to_lower(pool.name));
  for (const StoredRunner& runner : site.state().readable_runners()) names.insert(to_lower(runner.pool));
  names.erase("");
  return names;
}

}  // namespace

Json change_intake(Site& site, const Json& request) {
  const bool draining = json_string(request, "command") == "drain";
  const std::set<std::string> pools = pool_names(site);
  const std::string either = json_string(request, "name");
  const bool is_pool = pools.contains(to_lower(either));
  const std::string pool = to_lower(is_pool ? either : json_string(request, "pool"));
  const std::string device = is_pool || either.empty() ? json_string(request, "device") : either;

  if (!device.empty()) {
    draining ? site.devices.drain(device) : site.devices.resume(device);
    return {{"kind", "device"}, {"name", device}};
  }
  Drains drains = site.drains();
  if (pool.empty()) {
    site.set_drains(draining ? Drains{true, drains.pools} : Drains());
    for (const DeviceStatus& each : draining ? std::vector<DeviceStatus>() : site.devices.devices())
      site.devices.resume(each.device.id);
    return {{"kind", "host"}};
  }
  if (!pools.contains(pool))
    throw UsageError("there is no pool named '{}'; the pools are: {}", pool,
                     pools.empty() ? "(none)" : join({pools.begin(), pools.end()}, ", "));
  if (!draining && drains.host) throw UsageError("the whole host is drained; run `harrier resume` with no pool");
  if (draining) drains.pools.insert(pool);
  if (!draining) drains.pools.erase(pool);
  site.set_drains(std::move(drains));
  return {{"kind", "pool"}, {"name", pool}};
}

}  // namespace harrier::daemon
