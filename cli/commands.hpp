#pragma once

#include <memory>
#include <string>
#include <vector>

#include <span>
#include "base/async/async.hpp"
#include "base/os/files.hpp"

namespace harrier::cli {

/// Declares a subcommand's arguments. Each target keeps its value unless the command line gives another.
class Arguments {
 public:
  virtual ~Arguments() = default;
  /// Required.
  virtual void positional(const std::string& name, std::string* target, const std::string& help) = 0;
  virtual void optional_positional(const std::string& name, std::string* target, const std::string& help) = 0;
  /// `name` is as in "--url"; `placeholder` stands for the value in the help, as in "URL".
  virtual void option(const std::string& name, const std::string& placeholder, std::string* target,
                      const std::string& help) = 0;
  /// May be repeated, with one value each time.
  virtual void option(const std::string& name, const std::string& placeholder, std::vector<std::string>* target,
                      const std::string& help) = 0;
  virtual void number(const std::string& name, int* target, int least, int most, const std::string& help) = 0;
  virtual void flag(const std::string& name, bool* target, const std::string& help) = 0;
};

/// A subcommand. `--state-dir` is declared for it. An Error ends it with code 1, a UsageError with 2.
class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(Arguments& arguments) = 0;
  /// `state_dir` is absolute, and may not exist yet. Returns the exit code.
  virtual Task<int> run(fs::path state_dir) = 0;
};

struct CommandEntry {
  std::string name;
  /// Empty for a command that the help leaves out.
  std::string summary;
  std::unique_ptr<Command> command;
  /// Whether someone who types it on a host with the service most likely means the service.
  bool is_for_service = true;
};

/// Whether this is an ordinary user's own state folder, on a host whose service has root's.
bool misses_the_service(const fs::path& state_dir);

/// Parses the command line and runs the command that it names.
int run_command_line(std::vector<CommandEntry> commands, std::span<char*> words);

std::unique_ptr<Command> make_run_command();
/// `run`, for the jobs of `doctor`.
std::unique_ptr<Command> make_self_test_command();
std::unique_ptr<Command> make_plan_command();
std::unique_ptr<Command> make_register_command();
std::unique_ptr<Command> make_unregister_command();
std::unique_ptr<Command> make_serve_command();
std::unique_ptr<Command> make_status_command();
std::unique_ptr<Command> make_devices_command();
std::unique_ptr<Command> make_doctor_command();
std::unique_ptr<Command> make_node_command();
std::unique_ptr<Command> make_import_command();
std::unique_ptr<Command> make_logs_command();
std::unique_ptr<Command> make_jobs_command();
std::unique_ptr<Command> make_usage_command();
std::unique_ptr<Command> make_web_command();
std::unique_ptr<Command> make_cancel_command();
std::unique_ptr<Command> make_shell_command();
std::unique_ptr<Command> make_drain_command();
std::unique_ptr<Command> make_resume_command();
std::unique_ptr<Command> make_reload_command();
std::unique_ptr<Command> make_hub_command();
std::unique_ptr<Command> make_worker_command(bool is_spare);
std::unique_ptr<Command> make_probe_command();

}  // namespace harrier::cli
