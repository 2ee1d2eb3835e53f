#include "base/crypto/crypto.hpp"
#include "base/os/host.hpp"
#include "base/os/process.hpp"
#include "base/text/json.hpp"
#include "cli/doctor/doctor_findings.hpp"
#include "daemon/jobs/job_users.hpp"
#include "daemon/resources/hardware.hpp"
#include "devices/health/probe.hpp"
#include "devices/system.hpp"

namespace harrier::cli {
namespace {

using Verdict = Finding::Verdict;

constexpr Duration self_test_limit = std::chrono::seconds(50);

/// It does what actions do: start Node again, and use TLS.
constexpr const char* self_test_action = R"js(
require("tls").createSecureContext();
const version = require("child_process").execFileSync(process.execPath, ["-p", "process.version"], {encoding: "utf8"});
console.log(`SELF-TEST ${process.env.WHERE} node ${version.trim()} ${process.execPath}`);
)js";

Json self_test_job(const std::string& where, const devices::Inventory& inventory, const fs::path& host_file,
                   bool private_tmp) {
  const Json variables{{"WHERE", where},
                       {"NODES", replace_all(nodes_to_try(inventory, where != "host"), "${{", "")},
                       {"ACTION", self_test_action},
                       {"HARRIER_PROGRAM", replace_all(program_path().string(), "${{", "")},
                       {"HOST_FILE", host_file.string()},
                       {"PRIVATE_TMP", private_tmp ? "1" : ""}};
  return {{"runs-on", "self-hosted"}, {"env", variables}, {"steps", Json::array({self_test_step(), {{"uses", "./"}}})}};
}

/// What follows `start` in the last line that has it.
std::optional<std::string> said_in(const std::string& log, const std::string& start) {
  std::optional<std::string> said;
  for (const std::string& line : split_list(log, "\n")) {
    if (line.starts_with(start)) said = line.substr(start.size());
  }
  return said;
}

Finding judge_node(const ExaminedHost& examined, const std::string& where, const std::string& log) {
  const std::string check = where == "host" ? "node" : "node (container)";
  const std::string fix(how_to_get_node());
  const std::string said = said_in(log, "SELF-TEST " + where + " node ").value_or("");
  const auto parts = split_once(said, " ");
  if (!parts) {
    const std::string why = said_in(log, "##[error]").value_or("it failed");
    return {check, Verdict::error, "no JavaScript action runs: " + why, contains(why, "harrier node") ? "" : fix};
  }
  const std::string detail = fmt::format("a JavaScript action ran on Node {} ({})", parts->first, parts->second);
  // The self-test's own steps run as whoever typed the command.
  if (const std::optional<User> user = find_user(daemon::job_user_name(examined.config));
      where == "host" && can_change_user() && user) {
    const FileAccess as_job_user(*user);
    if (!is_file(parts->second)) return {check, Verdict::warning, detail + ", which the job user cannot reach", fix};
  }
  if (parts->first.starts_with("v24.")) return {check, Verdict::ok, detail};
  return {check, Verdict::warning, detail + ", but actions ask for Node 24", fix};
}

/// `said` is the line of try_cuda(), then "for" and the lease's ids.
Finding judge_cuda(const std::string& said) {
  const std::string answer = said.substr(0, said.rfind(" for "));
  const std::string lease = replace_all(said.substr(answer.size()), "-", "");
  const std::vector<std::string> words = split_list(answer, " ");
  const std::string why(split_once(answer, " ").value_or(std::pair("", "it crashed")).second);
  if (answer.starts_with("missing "))
    return {"cuda", Verdict::warning, "not tried: " + why, "install the driver's libcuda"};
  if (words.size() != 3 || words[0] != "ok")
    return {"cuda", Verdict::error, "a job cannot use its GPU: " + why,
            fmt::format("see `nvidia-smi` and {}", devices::nvidia_files().where_it_logs)};
  if (words[1] != "1" || !contains(lease, words[2]))
    return {"cuda", Verdict::error,
            fmt::format("CUDA shows a job {} GPU(s), the first being {}, and not just its own", words[1], words[2])};
  return {"cuda", Verdict::ok, "a job ran a kernel on its GPU, and CUDA showed it no other"};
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
    return {check, Verdict::ok,
            done == "no device" ? "a job ran"
                                : fmt::format("a job was given {}{}", done,
                                              platform().has_linux_kernel ? ", and could open no other device" : "")};
  return {check, is_root() ? Verdict::error : Verdict::warning, join(faults, "; "),
          is_root()                     ? ""
          : platform().has_linux_kernel ? "run the daemon as root"
                                        : "run this as administrator"};
}

void read_findings(const ExaminedHost& examined, const std::string& where, const CommandOutput& output,
                   std::vector<Finding>& findings) {
  findings.push_back(read_verdict(where, output));
  if (!said_in(output.out, "SELF-TEST " + where + " done ")) return;
  // Root leaves out a Node that jobs could change. examine_node() tells of that one.
  const bool was_left_out = where == "host" && is_root() && contains(output.out, "has no Node at all");
  if (!was_left_out) findings.push_back(judge_node(examined, where, output.out));
  if (const auto said = said_in(output.out, "SELF-TEST " + where + " cuda ")) findings.push_back(judge_cuda(*said));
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

Task<std::vector<Finding>> run_self_test(const ExaminedHost* examined, std::string image, std::string* log) {
  const devices::Inventory inventory = co_await devices::discover(examined->config.hardware);
  const fs::path folder =
      (platform().has_linux_kernel ? "/tmp" : fs::temp_directory_path()) / ("harrier-self-test-" + make_uuid());
  const fs::path host_file = folder.string() + ".host";
  make_directories(folder, 0700);
  write_file(host_file, "");
  const bool private_tmp = is_root() && examined->config.default_pool.confinement.private_tmp;
  Json jobs{{"host", self_test_job("host", inventory, host_file, private_tmp)}};
  if (!image.empty()) {
    jobs["container"] = self_test_job("container", inventory, host_file, true);
    jobs["container"].update({{"container", image}, {"needs", "host"}, {"if", "always()"}});
  }
  write_file(folder / "self-test.yml", dump_json({{"on", "push"}, {"jobs", jobs}}));

  ProcessSpec spec{.program = own_executable(),
                   .arguments = {"harrier", "self-test", "self-test.yml", "--state-dir", examined->state_dir.string(),
                                 "--devices", inventory.devices.empty() ? "0" : "1"},
                   .environment = current_environment(),
                   .directory = folder};
  if (!examined->config_file.empty())
    spec.arguments.insert(spec.arguments.end(), {"--config", examined->config_file.string()});
  const std::optional<CommandOutput> output = co_await run_command_within(std::move(spec), self_test_limit);
  remove_tree(folder);
  remove_tree(host_file);

  std::vector<Finding> findings;
  if (!output) {
    findings.push_back({"self-test", Verdict::warning, "it did not end within " + format_duration(self_test_limit),
                        "run it when a device is free and the image has been pulled"});
    co_return findings;
  }
  *log = output->out;
  read_findings(*examined, "host", *output, findings);
  if (!image.empty()) read_findings(*examined, "container", *output, findings);
  if (platform().has_linux_kernel && image.empty() && !inventory.devices.empty())
    findings.push_back(
        {"self-test (container)", Verdict::warning, "not run", "name an image that has `sh`, with --image"});
  co_return findings;
}

}  // namespace harrier::cli
