#include "daemon/resources/hardware.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "devices/cpu.hpp"
#include "devices/leases/lease.hpp"

namespace harrier::daemon {
namespace {

void fit_pool(config::Pool& pool, const devices::Inventory& inventory, const devices::Cpu& cpu) {
  const std::vector<devices::Device> candidates = pool.devices.candidates(inventory);
  if (pool.devices.count == devices::Request::all)
    pool.devices.count = std::max(1, static_cast<int>(candidates.size()));
  if (pool.demand.fills_host && pool.devices.count != 0)
    pool.runners = std::max(1, devices::count_leases(candidates, pool.devices.count));
  pool.hardware_labels.clear();
  if (!pool.wants_hardware_labels) return;
  if (pool.devices.count != 0) pool.hardware_labels = devices::common_labels(candidates);
  pool.lacks_its_hardware = pool.devices.count != 0 &&
                            std::ranges::all_of(candidates, [](const auto& device) { return !device.fault.empty(); });
  pool.hardware_labels.insert(pool.hardware_labels.end(), cpu.labels.begin(), cpu.labels.end());
}

void check_pool(const config::Pool& pool, const devices::Inventory& inventory) {
  const std::string who = pool.name.empty() ? "each runner" : fmt::format("the pool '{}'", pool.name);
  const std::vector<devices::Device> candidates = pool.devices.candidates(inventory);
  if (pool.devices.count == 0 || !inventory.faults.empty()) return;
  for (const std::string& name : pool.devices.names) {
    if (inventory.find(name) == nullptr)
      throw UsageError("{} selects '{}', and there is no such device; see `harrier devices`", who, name);
  }
  if (std::ssize(candidates) < pool.devices.count) {
    throw UsageError(
        "{} asks for {} device(s) for each job, and this host has {} that match; see `harrier devices`, and "
        "lower `devices` or change `select`",
        who, pool.devices.count, candidates.size());
  }
  const bool all_are_known = std::ranges::all_of(candidates, [](const auto& device) { return device.fault.empty(); });
  if (all_are_known && devices::choose_devices(candidates, pool.devices.count).empty()) {
    throw UsageError(
        "{} asks for {} devices for each job, and no {} of this host's work together: a lease is of one model, "
        "and of 1, 2, 4 or 8 TPU chips; change `devices`",
        who, pool.devices.count, pool.devices.count);
  }
}

}  // namespace

bool manages_devices(const config::Config& config) {
  const auto leases = [](const config::Pool& pool) { return pool.devices.count != 0; };
  return leases(config.default_pool) || std::ranges::any_of(config.pools, leases) || config.has_runners_with_devices ||
         !config.hardware.declared.empty() || config.hardware.root != "/" || !config.hardware.nvml_library.empty();
}

void fit_pools_to_hardware(config::Config& config, const devices::Inventory& inventory) {
  const devices::Cpu cpu = config.pools.empty() && config.default_pool.devices.count == 0
                               ? devices::Cpu()
                               : devices::discover_cpu(config.hardware.root);
  for (config::Pool& pool : config.pools) fit_pool(pool, inventory, cpu);
  if (config.default_pool.devices.count != 0) fit_pool(config.default_pool, inventory, cpu);
}

void check_pools_against(const config::Config& config, const devices::Inventory& inventory) {
  for (const config::Pool& pool : config.pools) check_pool(pool, inventory);
  check_pool(config.default_pool, inventory);
}

}  // namespace harrier::daemon
