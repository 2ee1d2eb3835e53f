#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/reference.hpp"
#include "daemon/service/service_manager.hpp"
#include "executors/host.hpp"
#include "link/worker_link.hpp"

namespace {

int run_command(std::span<char*> words) {
  using namespace harrier::cli;
  std::vector<CommandEntry> commands;
  commands.push_back({"run", "Run a workflow here, or on a standing hub", make_run_command(), false});
  commands.push_back({"plan", "List a workflow's jobs, their labels and their pools", make_plan_command()});
  commands.push_back({"register", "Register runners with GitHub or a hub", make_register_command()});
  commands.push_back({"unregister", "Remove registered runners", make_unregister_command()});
  commands.push_back({"serve", "Take and run jobs for the registered runners", make_serve_command(), false});
  commands.push_back(
      {"status", "Show what each runner is doing, or why it takes no jobs", make_status_command(), false});
  commands.push_back({"logs", "Print or follow a job's masked log", make_logs_command()});
  commands.push_back({"jobs", "List the jobs that have run here", make_jobs_command()});
  commands.push_back({"usage", "Show who had the devices for how long, and used them", make_usage_command()});
  commands.push_back({"web", "Serve a page with the devices, the jobs and their logs", make_web_command()});
  commands.push_back({"cancel", "End a runner's job, or release one that is held", make_cancel_command()});
  commands.push_back({"shell", "Open a terminal in a runner's job", make_shell_command()});
  commands.push_back({"drain", "Take no new jobs on the host, a pool or a device", make_drain_command()});
  commands.push_back({"resume", "End a drain or a quarantine", make_resume_command()});
  commands.push_back({"reload", "Have the daemon read its configuration again", make_reload_command()});
  commands.push_back({"devices", "Show this host's accelerators and their labels", make_devices_command()});
  commands.push_back({"doctor", "Say what is wrong with this host, and the fix", make_doctor_command()});
  commands.push_back({"node", "Install, remove or list the Node that runs actions", make_node_command()});
  commands.push_back({"import", "Adopt the registration of an official runner", make_import_command()});
  commands.push_back(
      {"hub", "Serve runners as GitHub does, with no account and no network", make_hub_command(), false});
  commands.push_back({"worker", "", make_worker_command(false)});
  commands.push_back({std::string(harrier::link::spare_worker_command), "", make_worker_command(true)});
  commands.push_back({"self-test", "", make_self_test_command(), false});
  commands.push_back({"probe", "", make_probe_command()});
  // For `./dev reference`. It describes the commands, and is not one of them, so no mistyped name is taken for it.
  if (words.size() == 2 && std::string_view(words[1]) == "reference") {
    fmt::print("{}", reference_page(commands));
    return 0;
  }
  return run_command_line(std::move(commands), words);
}

}  // namespace

int main(int argc, char** argv) {
  const std::span<char*> words = harrier::program_arguments(argc, argv);
  if (const std::optional<int> exit_code = harrier::executors::run_as_helper(words)) return *exit_code;
  return harrier::daemon::service::run(words, run_command);
}
