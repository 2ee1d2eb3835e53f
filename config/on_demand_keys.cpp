#include "config/section.hpp"

namespace harrier::config {
namespace {

std::optional<std::string> fault_in_sbatch_option(std::string_view option) {
  if (option.starts_with("--")) return std::nullopt;
  return "each of sbatch's options is one text in its long form, as in \"--account=ci\"";
}

SlurmSettings read_slurm(const Section& slurm) {
  slurm.allow_keys_of("pool.slurm");
  return {.partition = slurm.text("partition"),
          .gres = slurm.text("gres"),
          .time = slurm.text("time"),
          .user = slurm.text("user"),
          .options = slurm.texts("options", fault_in_sbatch_option),
          .program = slurm.path("program"),
          .config = slurm.path("config"),
          .log_folder = slurm.path("log_folder")};
}

}  // namespace

void read_on_demand(const Section& section, Pool& pool) {
  if (section.has("slurm")) pool.slurm = read_slurm(section.section("slurm"));
  pool.on_demand = section.boolean("on_demand", pool.slurm.has_value());
  for (const char* key : {"slurm", "scale_set", "idle_limit", "patience"}) {
    if (!pool.on_demand && section.has(key)) section.refuse(key, fmt::format("'{}' needs on_demand = true", key));
  }
  for (const char* key :
       {"devices", "isolation", "docker", "cache", "allow", "max_time", "hold_on_failure", "env", "mount", "groups"}) {
    if (pool.slurm && section.has(key))
      section.refuse(
          key,
          fmt::format("a Slurm pool's jobs run on other hosts; move '{}' to the file that slurm.config names", key));
  }
  const DemandSettings defaults;
  pool.demand = {.scale_set = section.text("scale_set", fault_in_name),
                 .idle_limit = section.duration("idle_limit", defaults.idle_limit),
                 .patience = section.duration("patience", defaults.patience),
                 .fills_host = pool.on_demand && !section.has("runners")};
  if (pool.slurm) pool.wants_hardware_labels = false;
}

}  // namespace harrier::config
