#include "base/os/host.hpp"
#include "config/key_tables.hpp"

namespace harrier::config {

Table pool_table() {
  const Pool usual;
  return {
      "pool",
      "A [pool](concepts.md#pool) is a number of runners of one kind.",
      "[[pool]]\nname = \"gpu\"\nlabels = [\"gpu-runner\"]\nrunners = 8\ndevices = 1",
      {{"name", "text", "required", "The pool's name. Its runners are named `HOST-NAME-1`, `HOST-NAME-2` and so on."},
       {"labels", "list of texts", "none", "What a job's `runs-on` can ask for."},
       {"runners", whole_number(0, max_runners_in_pool), shown_count(usual.runners),
        "How many jobs run at once. An on-demand pool with devices has by default as many as those allow."},
       {"default_labels", "true or false", shown_switch(usual.default_labels),
        "Adds the labels `self-hosted`, `Linux` or `Windows`, and the architecture (`X64`, `ARM64` or `RISCV64`)."},
       {"ephemeral", "true or false", shown_switch(usual.ephemeral),
        "Gives every job a new registration and an empty work folder. It needs a token or an App."},
       {"server", "text", "`[github]`, or the only `[[server]]`", "The name of the [server](#server) that it serves."},
       {"runner_group", "text", "the default group", "The runner group on GitHub."},
       devices_key("How many devices are [leased](accelerators.md#leases) to each job."),
       {"select", "table", "any device", "[Which devices those may be](#poolselect)."},
       {"visible_devices", "text", "as in `[jobs]`", "As in [`[jobs]`](#jobs), for this pool alone."},
       {"isolation", "table", "as `[isolation]`", "Keys of [`[isolation]`](#isolation), for this pool alone."},
       {"docker", "table", "as `[docker]`", "Keys of [`[docker]`](#docker), for this pool alone."},
       {"cache", "list of tables", "none", "[Folders that last from job to job](#poolcache)."},
       {"warm", "table", "none", "[What the host keeps for the next job](#poolwarm)."},
       {"allow", "table", "every job", "[Which jobs may run](#poolallow)."},
       {"max_time", "time", "none", "A job that runs longer is stopped and fails, whatever its workflow says."},
       {"hold_on_failure", "time", "none",
        "How long [a failed job's processes, files and devices stay](teams.md#holding-a-failed-job) for `harrier "
        "shell`."},
       {"env", "table", "none", "Variables for its jobs, on the host and in containers."},
       {"mount", "list of tables", "none", "[Folders of the host that its jobs get](#poolmount)."},
       {"groups", "list of texts", "none", "More [groups for its steps](teams.md#groups), such as `docker`."},
       failures_key("as in `[jobs]`",
                    "[Withdraws a runner](operating.md#a-runner-that-cannot-run-jobs) when so many of its jobs in a "
                    "row have failed."),
       {"hardware_labels", "true or false", "as `default_labels`",
        "Adds [the labels of the pool's devices and of the CPU](accelerators.md#discovery-and-labels). A Slurm pool "
        "never has them."},
       {"on_demand", "true or false", "`true` only with `slurm`",
        "[Makes a runner for each job that waits](fleets.md#on-demand-pools). It needs a token or an App, and the "
        "keys below need it."},
       {"scale_set", "text", "as its runners, with no number",
        "The name of the pool's scale set, which is also one of its labels."},
       {"idle_limit", "time", shown_time(usual.demand.idle_limit),
        "A runner that gets no job in this time gives back its registration and its devices."},
       {"patience", "time", shown_time(usual.demand.patience), "How long a job lets others go first."},
       {"slurm", "table", "none", "[Runs the pool's jobs on a Slurm cluster](#poolslurm)."}}};
}

Table select_table() {
  return {"pool.select",
          "A device must match every key that is set. `[jobs.select]` has the same keys.",
          "[[pool]]\nname = \"big\"\ndevices = 4\nselect = { vendor = \"nvidia\", model = \"h100\", memory = \"80G\" }",
          {{"vendor", "text", "any", "`\"nvidia\"`, `\"amd\"`, `\"google\"`, or the vendor of a `[[device]]`."},
           {"model", "text", "any", "Whole words of the model's name, or one of the device's labels."},
           {"memory", "size", "any", "The least memory, as the card is sold."},
           {"names", "list of texts", "any", "The names or ids of devices, as `harrier devices` shows them."}}};
}

Table allow_table() {
  return {
      "pool.allow",
      "A job must pass every key that is set, or it is [refused](teams.md#who-may-run). In a pattern, `*` stands for "
      "anything. `[jobs.allow]` has the same keys.",
      "[[pool]]\nname = \"gpu\"\nallow = { repositories = [\"acme/*\"], forks = false }",
      {{"repositories", "list of texts", "any", "Patterns for `OWNER/NAME`, in any letter case."},
       {"events", "list of texts", "any", "Patterns for the event, such as `push` or `pull_request*`."},
       {"refs", "list of texts", "any", "Patterns for the full ref, such as `refs/heads/main`."},
       {"forks", "true or false", shown_switch(link::JobPolicy().forks),
        "`false` refuses a job for a fork's pull request, or for a run that a fork caused."}}};
}

Table mount_table() {
  return {"pool.mount",
          "A [mount](teams.md#variables-and-mounts) gives a pool's jobs a folder or file of the host, in containers "
          "too. `[[jobs.mount]]` has the same keys.",
          "[[pool]]\nname = \"train\"\n\n[[pool.mount]]\nsource = \"/srv\"\npath = \"/data\"\nread_only = true",
          {{"source", "path", "required", "What is mounted. It must exist."},
           {"path", "text", "as `source`", "The absolute path at which jobs find it."},
           {"read_only", "true or false", shown_switch(executors::PoolMount().read_only), "Jobs cannot change it."}}};
}

Table cache_table() {
  return {"pool.cache",
          "A [named cache](operating.md#caches) is a folder that a pool's jobs find as an earlier one left it. "
          "`[[jobs.cache]]` has the same keys.",
          "[[pool]]\nname = \"build\"\n\n[[pool.cache]]\nname = \"ccache\"\nvariable = \"CCACHE_DIR\"",
          {{"name", "text", "required", "The cache's name. Steps find the folder in `HARRIER_CACHE_NAME`."},
           {"variable", "text", "none", "A second variable that names the folder."},
           {"container_path", "text", "as on the host", "The folder's absolute path in containers."},
           {"limit", "size", shown_size(NamedCache().limit),
            "After a job that leaves it larger, the folder loses its least recently used files."},
           {"whole", "true or false", shown_switch(NamedCache().goes_whole),
            "Past its limit it is emptied instead. That is for a cache that breaks if it loses single files."}}};
}

Table warm_table() {
  const WarmStarts usual;
  return {"pool.warm",
          "[Warm starts](warm-starts.md) spare a job what an earlier one has fetched. `[jobs.warm]` has the same keys.",
          "[[pool]]\nname = \"gpu\"\nwarm = { git = \"20G\", cache = \"50G\", images = [\"ubuntu:24.04\"] }",
          {{"git", "size", "off", "Mirrors repositories for `actions/checkout`, in this much of the disk."},
           {"cache", "size", "off", "Keeps copies of the entries of `actions/cache`, in this much of the disk."},
           {"images", "list of texts", "none", "Images to pull while the pool is idle."},
           {"image_limit", "size", shown_size(usual.image_limit),
            "With `images`: the most that the images which Harrier has pulled for the pool may take."},
           {"image_refresh", "time", shown_time(usual.image_refresh), "How often each of `images` is pulled again."}}};
}

Table slurm_table() {
  return {"pool.slurm",
          "A [Slurm pool](fleets.md#slurm) submits one Slurm job for each job that waits. It cannot have `devices`, "
          "`isolation`, `docker`, `cache` or the keys from `allow` to `groups`, which belong in the nodes' own file.",
          "[[pool]]\nname = \"cluster\"\nrunners = 20\nslurm = { partition = \"ci\", gres = \"gpu:h100:1\" }",
          {{"partition", "text", "Slurm's", "The partition, as `sbatch` takes it."},
           {"gres", "text", "Slurm's", "The GPUs to ask for, as `sbatch` takes them."},
           {"time", "text", "Slurm's", "The time limit, as `sbatch` takes it. A job that outlasts it is killed."},
           {"user", "text", "the daemon's", "Whose Slurm jobs they are. Only a daemon that is root can name another."},
           {"options", "list of texts", "none", "More options for `sbatch`, in their long form."},
           {"program", "path", "the daemon's own path", "Where Harrier is on the nodes."},
           {"config", "path", fmt::format("`{}`, if it exists", service_config_file().string()),
            "The nodes' configuration, for `[jobs]`, `[docker]`, `[health]` and the like."},
           {"log_folder", "path", "none", "Where the nodes write `harrier-JOB.log`."}}};
}

}  // namespace harrier::config
