#include "config/section.hpp"

namespace harrier::config {

executors::Confinement read_confinement(const Section& isolation, executors::Confinement inherited) {
  constexpr std::uint64_t least_memory = 8 << 20;
  isolation.allow_keys_of("isolation");
  executors::Confinement limits{
      .same_paths = isolation.has("same_paths") ? isolation.boolean("same_paths", true) : inherited.same_paths,
      .private_network = isolation.boolean("private_network", inherited.private_network),
      .private_tmp = isolation.boolean("private_tmp", inherited.private_tmp),
      .shared_paths = isolation.has("shared_paths") ? isolation.paths("shared_paths") : inherited.shared_paths,
      .memory = isolation.size("memory", inherited.memory),
      .cpus = isolation.number("cpus", inherited.cpus, 0, 100'000),
      .processes = isolation.integer("processes", inherited.processes, 0, 1 << 22),
      .pin_cpus = isolation.boolean("pin_cpus", inherited.pin_cpus)};
  if (limits.memory != 0 && limits.memory < least_memory)
    isolation.refuse("memory", "no step could start in less than 8M; raise it");
  if (limits.cpus != 0 && limits.cpus < 0.01) isolation.refuse("cpus", "the least share of a CPU is 0.01; raise it");
  return limits;
}

}  // namespace harrier::config
