// What `harrier doctor --report` records of a host. It reads no variable and no file of the operator's.
#include "base/crypto/crypto.hpp"
#include "base/text/json.hpp"
#include "base/version.hpp"
#include "cli/doctor/doctor_findings.hpp"
#include "cli/host/this_host.hpp"
#include "devices/health/probe.hpp"
#include "executors/linux/process/host_executor.hpp"
#include "executors/linux/sandbox/cleanup_record.hpp"
#include "executors/linux/sandbox/job_view.hpp"
#include "executors/linux/sandbox/writable_view.hpp"
#include "executors/node_programs.hpp"
#include "protocol/service_client.hpp"

namespace harrier::cli {
namespace {

/// Those that discovery reads.
Json kernel_files(const fs::path& root) {
  Json files = Json::object();
  for (const char* pattern : {"proc/driver/nvidia/{version,params}", "proc/driver/nvidia/gpus/*/information",
                              "sys/class/kfd/kfd/topology/nodes/*/{properties,gpu_id,name}"}) {
    for (const fs::path& file : paths_matching(root / pattern)) files[file.string()] = read_attribute(file);
  }
  for (const fs::path& device : list_folder(root / "sys/bus/pci/devices")) {
    // NVIDIA, AMD and Google.
    const std::string vendor = read_attribute(device / "vendor");
    if (vendor != "0x10de" && vendor != "0x1002" && vendor != "0x1ae0") continue;
    for (const char* name : {"vendor", "device", "subsystem_device", "class", "numa_node"})
      files[(device / name).string()] = read_attribute(device / name);
  }
  return files;
}

Json device_nodes(const fs::path& root) {
  Json nodes = Json::object();
  for (const fs::path& path : paths_matching(root / "dev/{nvidia*,nvidia-caps/*,dri/*,kfd,accel*,vfio/*,dxg}")) {
    const devices::Node node = devices::Node::at("/", path);
    if (node.type == '-' || !node.exists()) continue;
    nodes[path.string()] = fmt::format("{} {}:{} mode {:o} group {}", node.type, node.major_number, node.minor_number,
                                       node.mode, node.group);
  }
  return nodes;
}

void try_out(Json& results, const char* name, const std::function<void()>& attempt) {
  try {
    attempt();
    results[name] = "works";
  } catch (const Error& error) {
    results[name] = error.what();
  }
}

/// A filter counts only if a process behind it cannot open a device that it could open before.
Task<std::string> try_device_filter(executors::JobCgroup* cgroup) {
  const Loop loop = co_await current_loop;
  const executors::Enclosure enclosure{.door = &cgroup->door()};
  const std::unique_ptr<executors::Executor> host = executors::make_host_executor(loop, {.enclosure = &enclosure});
  const executors::StepCommand opening{.program = "/bin/sh",
                                       .arguments = {"-c", "(: </dev/full) 2>/dev/null && echo open || echo closed"},
                                       .directory = "/"};
  const devices::Node full = devices::Node::at("/", "/dev/full");
  const std::string before = co_await executors::output_of(host.get(), opening);
  std::string result;
  try {
    result = fmt::format("works ({})", cgroup->deny({{full.major_number, full.minor_number, false}}));
    const std::string after = co_await executors::output_of(host.get(), opening);
    if (before != "open" || after != "closed")
      result = fmt::format("a device was '{}' before it, and '{}' behind it", before, after);
  } catch (const Error& error) {
    result = error.what();
  }
  co_await host->end_job();
  co_return result;
}

Task<Json> try_isolation(fs::path state_dir) {
  const std::string name = std::string(executors::job_name_prefix) + make_uuid().substr(0, 13);
  executors::JobCgroup cgroup(executors::find_own_cgroups(), name);
  executors::JobView view(name);
  const fs::path scratch = state_dir / name;
  executors::CleanupRecord leftovers{.cgroups = cgroup.possible_folders(), .folders = view.possible_folders()};
  Json results;
  try_out(results, "cgroup", [&] { results["cgroup_version"] = cgroup.create(); });
  if (results["cgroup"] == "works") {
    try_out(results, "memory_limit", [&] { cgroup.limit_memory(1 << 30); });
    try_out(results, "cpu_limit", [&] { cgroup.limit_cpus(1); });
    try_out(results, "process_limit", [&] { cgroup.limit_processes(100); });
    const std::string filter = co_await try_device_filter(&cgroup);
    results["device_filter"] = filter;
  }
  // Each on a thread of its own, whose namespaces end with it.
  Task<> trying =
      run_blocking([&](const std::stop_token&) { try_out(results, "private_tmp", [&] { view.make_private({}); }); });
  co_await std::move(trying);
  trying = run_blocking([&](const std::stop_token& stop) {
    try_out(results, "overlay", [&] {
      make_directories(scratch / "folder");
      const executors::WritableView writable(scratch / "folder", scratch / "layers", stop);
    });
  });
  co_await std::move(trying);
  remove_tree(scratch);
  co_await executors::clean_up_job(scratch, std::move(leftovers), std::chrono::seconds(5));
  co_return results;
}

}  // namespace

Task<Json> describe_host(const ExaminedHost* examined) {
  const devices::HostSettings& hardware = examined->config.hardware;
  Json report{{"version", 1},
              {"harrier", harrier_version()},
              {"implements", protocol::default_runner_version},
              {"written_at", format_time(WallClock::now(), 0)}};
  report["host"] = {{"system", os_description()},
                    {"kernel", read_attribute("/proc/sys/kernel/osrelease")},
                    {"architecture", architecture()},
                    {"root", is_root()},
                    {"cgroups", split_list(read_attribute("/proc/self/cgroup"), "\n")}};
  const Json survey = co_await survey_hardware(examined->config, examined->state_dir);
  const Json answers = co_await devices::trace_nvidia_driver(hardware);
  const Json isolation = co_await try_isolation(examined->state_dir);
  report["discovery"] = survey;
  report["driver"] = {
      {"nvml", answers}, {"files", kernel_files(hardware.root)}, {"nodes", device_nodes(hardware.root)}};
  report["isolation"] = isolation;
  co_return report;
}

}  // namespace harrier::cli
