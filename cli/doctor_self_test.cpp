#include "base/crypto.hpp"
#include "base/host.hpp"
#include "base/json.hpp"
#include "base/process.hpp"
#include "cli/doctor_findings.hpp"
#include "daemon/hardware.hpp"
#include "devices/probe.hpp"

namespace harrier::cli {
namespace {

using Verdict = Finding::Verdict;

constexpr Duration self_test_limit = std::chrono::seconds(50);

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
say "done ${HARRIER_DEVICES:-no device}"
)sh";

Json self_test_job(const std::string& where, const devices::Inventory& inventory, const fs::path& host_file,
                   bool private_tmp) {
  const Json variables{{"WHERE", where},
                       {"NODES", replace_all(nodes_to_try(inventory, where != "host"), "${{", "")},
                       {"HOST_FILE", host_file.string()},
                       {"PRIVATE_TMP", private_tmp ? "1" : ""}};
  return {{"runs-on", "self-hosted"},
          {"steps", Json::array({{{"shell", "sh {0}"}, {"env", variables}, {"run", self_test_script}}})}};
}

Finding read_verdict(const std::string& where, const CommandOutput& output) {
  const std::string mark = "SELF-TEST " + where + ' ';
  std::vector<std::string> faults;
  std::string done;
  std::string last_error(trim(output.err));
  for (const std::string& line : split_list(output.out, "\n")) {
    if (line.starts_with("##[error]")) last_error = line.substr(std::strlen("##[error]"));
    if (line.starts_with(mark + "fault: ")) faults.push_back(line.substr(mark.size() + std::strlen("fault: ")));
    if (line.starts_with(mark + "done ")) done = line.substr(mark.size() + std::strlen("done "));
  }
  const std::string check = "self-test (" + where + ')';
  if (done.empty()) return {check, Verdict::error, "the job did not run: " + last_error};
  if (faults.empty())
    return {
        check, Verdict::ok,
        done == "no device" ? "a job ran" : fmt::format("a job was given {}, and could open no other device", done)};
  return {check, is_root() ? Verdict::error : Verdict::warning, join(faults, "; "),
          is_root() ? "" : "run the daemon as root"};
}

}  // namespace

std::string nodes_to_try(const devices::Inventory& inventory, bool in_container) {
  std::string nodes;
  for (const devices::Device& device : inventory.devices) {
    for (const devices::Node& node : device.nodes) {
      // NVIDIA's toolkit gives these only to an instance that is made for graphics.
      const bool is_optional = in_container && device.is_slice && node.name.string().starts_with("/dev/dri/");
      if (node.type != '-' && !is_optional)
        nodes += fmt::format("{} {}\n", device.name, (in_container ? node.name : node.path).string());
    }
  }
  return nodes;
}

Task<std::vector<Finding>> run_self_test(const Patient* patient, std::string image) {
  const devices::Inventory inventory = co_await devices::discover(patient->config.hardware);
  const fs::path folder = "/tmp/harrier-self-test-" + make_uuid();
  const fs::path host_file = folder.string() + ".host";
  make_directories(folder, 0700);
  write_file(host_file, "");
  const bool private_tmp = is_root() && patient->config.default_pool.confinement.private_tmp;
  Json jobs{{"host", self_test_job("host", inventory, host_file, private_tmp)}};
  if (!image.empty()) {
    jobs["container"] = self_test_job("container", inventory, host_file, true);
    jobs["container"].update({{"container", image}, {"needs", "host"}});
  }
  write_file(folder / "self-test.yml", dump_json({{"on", "push"}, {"jobs", jobs}}));

  ProcessSpec spec{.program = "/proc/self/exe",
                   .arguments = {"harrier", "run", "self-test.yml", "--state-dir", patient->state_dir, "--devices",
                                 inventory.devices.empty() ? "0" : "1"},
                   .environment = current_environment(),
                   .directory = folder};
  if (!patient->config_file.empty()) spec.arguments.insert(spec.arguments.end(), {"--config", patient->config_file});
  const std::optional<CommandOutput> output = co_await run_command_within(std::move(spec), self_test_limit);
  remove_tree(folder);
  remove_tree(host_file);

  std::vector<Finding> findings;
  if (!output) {
    findings.push_back({"self-test", Verdict::warning, "it did not end within " + format_duration(self_test_limit),
                        "run it when a device is free and the image has been pulled"});
    co_return findings;
  }
  findings.push_back(read_verdict("host", *output));
  if (!image.empty()) findings.push_back(read_verdict("container", *output));
  if (image.empty() && !inventory.devices.empty())
    findings.push_back(
        {"self-test (container)", Verdict::warning, "not run", "name an image that has `sh`, with --image"});
  co_return findings;
}

}  // namespace harrier::cli
