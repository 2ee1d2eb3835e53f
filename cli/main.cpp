#include "cli/commands.hpp"

int main(int argc, char** argv) {
  using namespace harrier::cli;
  std::vector<CommandEntry> commands;
  commands.push_back({"run", "Run a workflow here, or on a standing hub", make_run_command()});
  commands.push_back({"plan", "List a workflow's jobs, their labels and their pools", make_plan_command()});
  commands.push_back({"register", "Register runners with GitHub or a hub", make_register_command()});
  commands.push_back({"unregister", "Remove registered runners", make_unregister_command()});
  commands.push_back({"serve", "Take and run jobs for the registered runners", make_serve_command()});
  commands.push_back({"status", "Show what each runner is doing, or why it takes no jobs", make_status_command()});
  commands.push_back({"hub", "Serve runners as GitHub does, with no account and no network", make_hub_command()});
  commands.push_back({"worker", "", make_worker_command()});
  return run_command_line(std::move(commands), argc, argv);
}
