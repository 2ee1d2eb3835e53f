#include "base/text/json.hpp"
#include "cli/doctor/doctor_findings.hpp"

namespace harrier::cli {
namespace {

/// NODES comes from nodes_to_try(). A node that is there and denied gives EPERM.
constexpr const char* self_test_script = R"sh(
say() { echo "SELF-TEST $WHERE $*"; }
[ ! -e "$HOST_FILE" ] || [ -z "$PRIVATE_TMP" ] || say "fault: the job sees the host's /tmp"
own=
while read -r device node; do
  [ -n "$node" ] || continue
  case ",$HARRIER_DEVICES," in *",$device,"*) own="$own $node " ;; esac
done <<END
$NODES
END
while read -r device node; do
  [ -n "$node" ] || continue
  case $( (LC_ALL=C; true <"$node") 2>&1) in *"not permitted"* | *"No such file"* | *"no such file"*) open=no ;; *) open=yes ;; esac
  case $own in *" $node "*) wanted=yes ;; *) wanted=no ;; esac
  [ $open$wanted != yesno ] || say "fault: the job has $HARRIER_DEVICES and can open $node of $device"
  [ $open$wanted != noyes ] || say "fault: the job has $device and cannot open $node"
done <<END
$NODES
END
case $HARRIER_DEVICE_IDS in GPU-????????-* | MIG-*)
  if command -v nvidia-smi >/dev/null; then
    nvidia-smi -L 2>&1 | grep -q "$HARRIER_DEVICE_IDS" || say "fault: nvidia-smi does not list the job's GPU"
  fi
esac
case $WHERE:$HARRIER_DEVICE_IDS in host:GPU-????????-* | host:MIG-*)
  say "cuda $(echo '{"ask": "cuda"}' | "$HARRIER_PROGRAM" probe --state-dir /) for $HARRIER_DEVICE_IDS"
esac
printf '%s\n' 'runs: {using: node24, main: self-test.js}' >action.yml
printf '%s\n' "$ACTION" >self-test.js
say "done ${HARRIER_DEVICES:-no device}"
)sh";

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

std::string_view how_to_get_node() {
  return "run `harrier node install 24`";
}

Json self_test_step() {
  return {{"shell", "sh {0}"}, {"run", self_test_script}};
}

void describe_system(const devices::HostSettings& hardware, Json& report) {
  report["host"]["kernel"] = read_attribute("/proc/sys/kernel/osrelease");
  report["host"]["cgroups"] = split_list(read_attribute("/proc/self/cgroup"), "\n");
  report["driver"]["files"] = kernel_files(hardware.root);
  report["driver"]["nodes"] = device_nodes(hardware.root);
}

}  // namespace harrier::cli
