#include "config/keys.hpp"

#include <algorithm>

#include <set>
#include "config/key_tables.hpp"
#include "protocol/runner/runner_version.hpp"

namespace harrier::config {
namespace {

Table top_table() {
  return {"",
          "The file is made of these tables, and each may be left out. One that can be repeated has double brackets.",
          "[github]\nurl = \"https://github.com/acme\"\n\n[[pool]]\nname = \"gpu\"",
          {{"github", "table", "none", "[The server, and how to log in there](#github)."},
           {"server", "list of tables", "none", "[One of several servers](#server)."},
           {"jobs", "table", "none", "[What holds for every job](#jobs)."},
           {"node", "table", "none", "[Your own Node programs](#node)."},
           {"pool", "list of tables", "none", "[Runners of one kind](#pool)."},
           {"docker", "table", "none", "[How jobs use containers](#docker)."},
           {"isolation", "table", "none", "[What each job has to itself, and its limits](#isolation)."},
           {"device", "list of tables", "none", "[A device that Harrier does not find by itself](#device)."},
           {"discovery", "table", "none", "[Where Harrier looks for devices](#discovery)."},
           {"health", "table", "none", "[How devices are checked](#health)."},
           {"disk", "table", "none", "[How much of the disk Harrier may fill](#disk)."},
           {"metrics", "table", "none", "[Where metrics are served](#metrics)."},
           {"history", "table", "none", "[How many jobs are remembered](#history)."},
           {"web", "table", "none", "[Where the daemon serves its page](#web)."}}};
}

Table github_table() {
  return {
      "github",
      "With an access token or a GitHub App, the daemon [registers its pools by itself](configuration.md#github).",
      "[github]\nurl = \"https://github.com/acme\"\ntoken_file = \"/etc/harrier/pat\"\nrunner_version = \"latest\"",
      {{"url", "text", "none", "A repository, an organisation or `/enterprises/NAME`, as a browser shows it."},
       {"token_file", "path", "none",
        "A file that holds a personal access token which may administer self-hosted runners there."},
       {"app_id", "text, or a number", "none",
        "In place of a token, the id or client id of a GitHub App that is installed on the repository or "
        "organisation with that right."},
       {"app_key_file", "path", "none", "The App's `.pem` key."},
       {"ca_file", "path", "none",
        "A private certificate authority, in PEM form. It is trusted beside the system's, also by Node and git in "
        "steps."},
       {"runner_version", "text", shown_text(protocol::default_runner_version),
        "The [version that is reported to GitHub](protocol.md#the-runner-version): three numbers, or `\"latest\"`. It "
        "wins over a `--runner-version` that was given to `register`."}}};
}

Table server_table() {
  Table table{
      "server", "One of [several organisations or repositories](teams.md#several-organisations) that share the host.",
      "[[server]]\nname = \"labs\"\nurl = \"https://github.com/acme-labs\"\ntoken_file = \"/etc/harrier/labs-pat\"",
      github_table().keys};
  table.keys.front().fallback = "required";
  table.keys.insert(table.keys.begin(), {"name", "text", "required", "What a pool's `server` names."});
  return table;
}

Table jobs_table() {
  return {
      "jobs",
      "The keys from `devices` on are for runners that belong to no pool. The others hold for every job.",
      "[jobs]\ntool_cache = \"/opt/hostedtoolcache\"\nstarted_hook = \"/etc/harrier/before-job.sh\"",
      {{"user", "text", "`harrier-job` if it exists, else `nobody`", "Who steps run as, when the daemon is root."},
       {"tool_cache", "path", "`RUNNER_TOOL_CACHE` or `AGENT_TOOLSDIRECTORY`",
        "A [tool cache that you have filled](configuration.md#the-tool-cache)."},
       {"started_hook", "path", "`ACTIONS_RUNNER_HOOK_JOB_STARTED`", "A script that runs as a step before each job."},
       {"completed_hook", "path", "`ACTIONS_RUNNER_HOOK_JOB_COMPLETED`",
        "A script that runs as a step after each job."},
       {"allow_daemons", "true or false", shown_switch(link::JobSettings().allow_daemons),
        "Lets a process that changed its `RUNNER_TRACKING_ID` outlive its job, and "
        "[what a step deploys with Docker](docker.md#deployments)."},
       {"user_per_runner", "true or false", "`true` if the user is `harrier-job`",
        "Gives each runner [a user of its own](isolation.md)."},
       {"worker_grace", "time", shown_time(WorkerLimits().grace),
        "How long a [worker that does not answer](operating.md#a-worker-that-hangs) is left alive, once its job is "
        "cancelled or the server has given that up."},
       {"worker_silence", "time", shown_time(WorkerLimits().silence),
        "The same, while the server still wants the job."},
       failures_key("none",
                    "As in a [pool](#pool), for each that does not set it and for runners that belong to none."),
       {"visible_devices", "text", shown_text("auto"),
        "Whether a job that can open no other GPU [gets `CUDA_VISIBLE_DEVICES` and its kin]"
        "(accelerators.md#what-a-job-sees): `set`, `unset`, or `auto`, which leaves them unset if it has several."},
       devices_key("As in a [pool](#pool)."),
       {"select", "table", "any device", "As [in a pool](#poolselect)."},
       {"cache", "list of tables", "none", "As [in a pool](#poolcache)."},
       {"warm", "table", "none", "As [in a pool](#poolwarm)."},
       {"allow", "table", "every job", "As [in a pool](#poolallow)."},
       {"max_time", "time", "none", "As in a [pool](#pool)."},
       {"hold_on_failure", "time", "none", "As in a [pool](#pool)."},
       {"env", "table", "none", "As in a [pool](#pool)."},
       {"mount", "list of tables", "none", "As [in a pool](#poolmount)."},
       {"groups", "list of texts", "none", "As in a [pool](#pool)."}}};
}

Table node_table() {
  return {
      "node",
      "Each key is a major version of Node, from 1 to 999.",
      "[node]\n24 = \"/opt/node24/bin/node\"",
      {{"MAJOR", "path", "[searched for](configuration.md#node)", "The program that runs actions of that version."}}};
}

Table isolation_table() {
  const executors::Confinement usual;
  return {
      "isolation",
      "These say [what each job has to itself](isolation.md), and its limits. A pool can set its own.",
      "[isolation]\nmemory = \"64G\"\ncpus = 7.5",
      {{"same_paths", "true or false", "`true` where the host can",
        "Gives every job [the same paths](isolation.md#the-same-paths). If you write `true` and the host cannot, the "
        "pool takes no jobs."},
       {"private_network", "true or false", shown_switch(usual.private_network),
        "Gives each job [ports of its own](isolation.md#its-own-ports). If the host cannot, the pool takes no jobs."},
       {"private_tmp", "true or false", shown_switch(usual.private_tmp),
        "Gives each job a `/tmp` and a `/dev/shm` of its own, when the daemon is root."},
       {"shared_paths", "list of paths", "none",
        "Entries of `/tmp` or `/dev/shm` that [jobs share with the host](isolation.md#programs-that-find-each-other)."},
       {"memory", "size", shown_size(usual.memory),
        "The most memory, with no swap; 8M at least. A step that passes it is killed, and its log says why."},
       {"cpus", "number from 0 to 100000", shown_count(usual.cpus),
        "The share of processor time, in cores; 0.01 at least."},
       {"processes", whole_number(0, 1 << 22), shown_count(usual.processes), "The most processes and threads."},
       {"pin_cpus", "true or false", shown_switch(usual.pin_cpus),
        "Keeps a job to [its share of the CPUs and the memory nearest to its "
        "devices](teams.md#cpus-near-the-devices)."}}};
}

Table docker_table() {
  const container::Settings usual;
  return {
      "docker",
      "These say [how jobs use containers](docker.md). A pool can set its own.",
      "[docker]\nallow_privileged = false\nrewrite = { \"python:3.12\" = \"mirror.example/python:3.12\" }",
      {{"enabled", "true or false", shown_switch(usual.enabled),
        "Whether jobs may use the engine, [which lets them become root](isolation.md)."},
       {"host", "text", "where `docker` finds it",
        "[The engine](docker.md#the-engine), as `unix:///path` or `tcp://HOST:PORT`."},
       {"required", "true or false", shown_switch(usual.required), "The pool takes no jobs while the engine is down."},
       {"default_image", "text", "none", "The image for jobs that have no `container:`."},
       {"rewrite", "table", "none", "[Images to use in place of others](docker.md#images), as `\"FROM\" = \"TO\"`."},
       {"pull", "text", shown_text(container::pull_policy_names().at(static_cast<std::size_t>(usual.pull))),
        fmt::format("[When an image is pulled](docker.md#images): `{}`.",
                    join(container::pull_policy_names(), "`, `"))},
       {"pull_stall", "time", shown_time(usual.pull_stall),
        "A pull with no progress for this long starts again, three times in all."},
       {"health_timeout", "time", shown_time(usual.health_timeout), "How long a service may take to become healthy."},
       {"allow_privileged", "true or false", shown_switch(usual.allow_privileged),
        "`false` refuses `--privileged`, `--cap-add`, `--security-opt`, the host's namespaces apart from IPC, and "
        "devices that are not accelerators."},
       {"allow_host_mounts", "true or false", shown_switch(usual.allow_host_mounts),
        "`false` refuses mounts of the host's folders, apart from a step's mounts of the job's own."},
       {"step_access", "true or false", shown_switch(usual.step_access),
        "Whether [a step may run `docker` itself](docker.md#a-steps-own-docker)."},
       {"show_host_containers", "true or false", shown_switch(usual.show_host_containers),
        "Whether steps also [see the containers that no job made](docker.md#what-a-job-sees), and can stop them."},
       {"step_helper", "true or false", shown_switch(usual.step_helper),
        "Whether [Harrier's helper](docker.md#steps-in-a-job-container) starts the steps in a job container."},
       {"nvidia", "text", shown_text(usual.nvidia),
        "[How NVIDIA GPUs get into containers](accelerators.md#in-containers): `auto`, `cdi`, `request`, `nodes`."},
       {"mtu", whole_number(576, 65'520), "that of the default route", "The largest packet on a job's network."},
       {"node", "list of paths", "none", "More Node programs for containers, such as one for another architecture."},
       {"hooks", "path", "`ACTIONS_RUNNER_CONTAINER_HOOKS`",
        "A [script that is called in place of the engine](docker.md#container-hooks)."}}};
}

Table device_table() {
  return {"device",
          "This [declares a device](accelerators.md#other-devices) that is no NVIDIA GPU, AMD GPU or TPU.",
          "[[device]]\nname = \"card0\"\nnodes = [\"/dev/tenstorrent/0\"]\nenv = { TT_VISIBLE_DEVICES = \"0\" }",
          {{"name", "text", "required", "The device's name, with no comma or space."},
           {"nodes", "list of paths", "none", "The files in `/dev` that a job needs, with the device's own first."},
           {"vendor", "text", "`other`", "What `select.vendor` matches."},
           {"model", "text", "none", "What `select.model` matches. A lease is of one model."},
           {"memory", "size", "unknown", "What `select.memory` is compared with."},
           {"labels", "list of texts", "none", "Labels for the pools that lease it."},
           {"numa_node", whole_number(0, 1023), "unknown", "Its NUMA node, so that a lease can keep to one."},
           {"env", "table", "none",
            "Variables for the job that has it. The values of several devices are joined with commas."},
           {"probe", "text", "`health.probe`", "This device's own check."},
           {"reset", "text", "`health.reset`", "This device's own reset command."}}};
}

Table discovery_table() {
  return {"discovery",
          "These are for a daemon that runs in a container, and for tests.",
          "[discovery]\nlock_folder = \"/host/run/lock/harrier\"",
          {{"root", "path", shown_text(devices::HostSettings().root.string()),
            "The folder that holds `sys`, `proc` and `dev`."},
           {"nvml_library", "text", "`libnvidia-ml.so.1`", "The name or path of NVIDIA's management library."},
           {"lock_folder", "path", "`run/lock/harrier` under `root`", "Where the locks on devices are kept."}}};
}

Table health_table() {
  const devices::HealthSettings usual;
  return {
      "health",
      "These tune [the check of a device before and after each job](accelerators.md#health).",
      "[health]\nprobe = \"/etc/harrier/check-gpu.sh\"\ntimeout = \"1m\"",
      {{"timeout", "time", shown_time(usual.timeout), "The limit for a driver's call or the probe; 100ms at least."},
       {"settle", "time", shown_time(usual.settle), "How long a device may take to become empty after its job."},
       {"interval", "time", shown_time(usual.interval),
        "The time between re-checks of a quarantined device, and between looks at the others; 100ms at least."},
       {"reset_timeout", "time", shown_time(usual.reset_timeout), "The limit for the reset command."},
       {"wait_limit", "time", shown_time(usual.wait_limit),
        "How long a job waits for devices that are quarantined, before it fails."},
       {"idle_memory", "size", shown_size(usual.idle_memory),
        "The most memory that an empty device has in use. `0` turns this test off, as it is on Grace chips."},
       {"ignore_processes", "list of texts", fmt::format("`[\"{}\"]`", join(usual.ignored_processes, "\", \"")),
        "Programs that may use a device between jobs."},
       {"probe", "text", "none",
        "A shell command that must exit with 0, before and after each job. It runs as the daemon's user, with the "
        "device's variables and `HARRIER_DEVICE_BUS_ID`."},
       {"reset", "text", "none", "A command like `probe`, which runs before each re-check of a failed device."}}};
}

Table disk_table() {
  const DiskLimits usual;
  return {"disk",
          "These say [when Harrier clears up](operating.md#disks). `0` turns a limit off.",
          "[disk]\nmin_free = \"20G\"\nworkspace_limit = \"100G\"",
          {{"min_free", "size", shown_size(usual.min_free),
            "The space to keep free on the disks of the state folder, the work folders and Docker."},
           {"work_folder", "path", "the state folder",
            "[Where the runners' work folders go](teams.md#the-scratch-disk). A change takes a restart."},
           {"workspace_limit", "size", shown_size(usual.workspace),
            "A runner's work folder is emptied after a job that leaves it larger."},
           {"actions_limit", "size", shown_size(usual.actions),
            "The limit for stored actions. Those that were used longest ago go first."},
           {"logs_limit", "size", shown_size(usual.logs),
            "The limit for the copies that `harrier logs` reads. The oldest go first, and one job's copy stops at a "
            "quarter of it."}}};
}

Table metrics_table() {
  return {"metrics",
          "The daemon can serve [metrics and health routes](operating.md#metrics).",
          "[metrics]\nlisten = \"127.0.0.1:9252\"",
          {{"listen", "text", "none", "The address and port. There is no TLS and no login."}}};
}

Table history_table() {
  return {"history",
          "The daemon keeps a [history of its jobs](history.md).",
          "[history]\njobs = 100000",
          {{"jobs", whole_number(0, max_history_limit), fmt::format("`{}`", Config().history_limit),
            "The most jobs that it keeps; the oldest go first. `0` records nothing."}}};
}

Table web_table() {
  return {"web",
          "The daemon can serve [its page](web.md) for as long as it runs.",
          "[web]\nlisten = \"127.0.0.1:925\"",
          {{"listen", "text", "none",
            "The address and port, [best one below 1024](web.md#who-can-see-it). There is no TLS."},
           {"hosts", "list of texts", "none",
            "The names that browsers reach it by, beside addresses, `localhost` and the host's own name."},
           {"notice", "text", "none", "A line for the top of the page."}}};
}

}  // namespace

const std::vector<Table>& all_tables() {
  static const std::vector<Table> tables{
      top_table(),     github_table(),    server_table(), pool_table(),      select_table(), allow_table(),
      mount_table(),   cache_table(),     warm_table(),   slurm_table(),     jobs_table(),   node_table(),
      docker_table(),  isolation_table(), device_table(), discovery_table(), health_table(), disk_table(),
      metrics_table(), history_table(),   web_table()};
  return tables;
}

bool needs_linux(std::string_view table, std::string_view key, bool is_off) {
  static const std::set<std::string, IgnoreCaseLess> features{
      "docker.enabled",        "isolation.same_paths", "isolation.private_network",
      "isolation.private_tmp", "isolation.pin_cpus",   "jobs.allow_daemons"};
  static const std::set<std::string, IgnoreCaseLess> settings{"isolation.shared_paths",
                                                              "jobs.warm",
                                                              "jobs.hold_on_failure",
                                                              "jobs.mount",
                                                              "jobs.groups",
                                                              "pool.warm",
                                                              "pool.hold_on_failure",
                                                              "pool.mount",
                                                              "pool.groups",
                                                              "pool.slurm",
                                                              "pool.cache.container_path",
                                                              "device.nodes",
                                                              "discovery.root"};
  const std::string name = fmt::format("{}.{}", table, key);
  return features.contains(name) ? !is_off : table == "docker" || settings.contains(name);
}

std::vector<std::string> key_names_of(std::string_view table) {
  const auto found = std::ranges::find(all_tables(), table, &Table::name);
  if (found == all_tables().end()) throw std::logic_error(fmt::format("config/keys.cpp has no table '{}'", table));
  std::vector<std::string> names;
  for (const Key& key : found->keys) names.push_back(key.name);
  return names;
}

}  // namespace harrier::config
