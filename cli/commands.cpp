#include "cli/commands.hpp"

#include <CLI/CLI.hpp>

#include "base/error.hpp"
#include "base/os/host.hpp"
#include "base/os/terminal.hpp"
#include "base/version.hpp"
#include "daemon/state/state_folder.hpp"

namespace harrier::cli {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

class Cli11Arguments final : public Arguments {
 public:
  explicit Cli11Arguments(CLI::App* app) : app_(app) {}

  void positional(const std::string& name, std::string* target, const std::string& help) override {
    app_->add_option(name, *target, help)->required()->type_name("");
  }

  void optional_positional(const std::string& name, std::string* target, const std::string& help) override {
    app_->add_option(name, *target, help)->type_name("");
  }

  void option(const std::string& name, const std::string& placeholder, std::string* target,
              const std::string& help) override {
    app_->add_option(name, *target, help)->type_name(placeholder);
  }

  void option(const std::string& name, const std::string& placeholder, std::vector<std::string>* target,
              const std::string& help) override {
    app_->add_option(name, *target, help)->type_name(placeholder)->allow_extra_args(false);
  }

  void number(const std::string& name, int* target, int least, int most, const std::string& help) override {
    app_->add_option(name, *target, help)->check(CLI::Range(least, most).description(""))->type_name("N");
  }

  void flag(const std::string& name, bool* target, const std::string& help) override {
    app_->add_flag(name, *target, help);
  }

 private:
  CLI::App* app_;
};

int complain(std::string_view message, int exit_code) {
  if (!write_to_event_log(LogLevel::error, message)) fmt::print(stderr, "harrier: {}\n", message);
  return exit_code;
}

/// Names a mistyped flag, but never a stray value, which may be a token.
std::string describe_extras(const CLI::App& app) {
  const std::vector<const CLI::App*> parsed =
      app.get_subcommands([](const CLI::App* command) { return command->parsed(); });
  const std::string first = app.remaining(true).front();
  std::vector<std::string> known;
  if (parsed.empty()) {
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
    return fmt::format("unknown command '{}'; the nearest is '{}'", first.substr(0, first.find('=')),
                       nearest_word(first, known));
  }
  if (!first.starts_with("--")) return "there is one argument too many";
  for (const CLI::Option* option : parsed[0]->get_options()) known.push_back(option->get_name());
  const std::string flag = first.substr(0, first.find('='));
  return fmt::format("unknown flag {}; the nearest is {}", flag, nearest_word(flag, known));
}

}  // namespace

bool misses_the_service(const fs::path& state_dir) {
  const daemon::StateFolder service(service_state_folder());
  std::error_code unknown;
  return !is_root() && !users_state_folder().empty() && state_dir == daemon::StateFolder::default_path() &&
         (fs::exists(service.daemon_lock(), unknown) || unknown == std::errc::permission_denied);
}

int run_command_line(std::vector<CommandEntry> commands, std::span<char*> words) {
  CLI::App app("A self-hosted GitHub Actions runner for GPU, TPU and riscv64 hosts.", "harrier");
  // A path may start with a slash on Windows too.
  app.allow_windows_style_options(false);
  app.set_version_flag("--version", fmt::format("harrier {}", harrier_version()));
  app.require_subcommand(0, 1);
  std::string state_dir;
  for (CommandEntry& entry : commands) {
    CLI::App* subcommand = app.add_subcommand(entry.name, entry.summary);
    if (entry.summary.empty()) subcommand->group("");
    Cli11Arguments arguments(subcommand);
    entry.command->declare(arguments);
    arguments.option("--state-dir", "DIR", &state_dir, "Where Harrier keeps its state");
  }
  try {
    app.parse(static_cast<int>(words.size()), words.data());
    prepare_process(words);
    for (CommandEntry& entry : commands) {
      if (!app.got_subcommand(entry.name)) continue;
      const fs::path folder = state_dir.empty() ? daemon::StateFolder::default_path() : absolute_path(state_dir);
      if (entry.is_for_service && state_dir.empty() && misses_the_service(folder))
        complain(fmt::format("without {} this cannot see the service, and uses {}",
                             platform().has_linux_kernel ? "sudo" : "an administrator's rights", folder.string()),
                 0);
      return run_loop(entry.command->run(folder));
    }
    fmt::print(stderr, "{}", app.help());
    return exit_usage;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ExtrasError&) {
    return complain(describe_extras(app) + " (see --help)", exit_usage);
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error)
                                      : complain(fmt::format("{} (see --help)", error.what()), exit_usage);
  } catch (const UsageError& error) {
    return complain(error.what(), exit_usage);
  } catch (const std::exception& error) {
    return complain(error.what(), exit_failure);
  }
}

}  // namespace harrier::cli
