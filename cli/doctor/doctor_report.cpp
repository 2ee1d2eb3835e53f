// What `harrier doctor --report` records of a host. It reads no variable and no file of the operator's.
#include "base/crypto/crypto.hpp"
#include "base/text/json.hpp"
#include "base/version.hpp"
#include "cli/doctor/doctor_findings.hpp"
#include "cli/host/this_host.hpp"
#include "devices/health/probe.hpp"
#include "executors/host.hpp"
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
  const StringMap isolation = co_await executors::try_isolation(examined->state_dir);
  report["discovery"] = survey;
  report["driver"] = {
      {"nvml", answers}, {"files", kernel_files(hardware.root)}, {"nodes", device_nodes(hardware.root)}};
  report["isolation"] = isolation;
  co_return report;
}

}  // namespace harrier::cli
