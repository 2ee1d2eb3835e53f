#include "cli/reference.hpp"

#include <fmt/format.h>

#include "base/text/text.hpp"
#include "config/keys.hpp"

namespace harrier::cli {
namespace {

constexpr std::string_view reference_head = R"(# Reference

<!-- `./dev reference` writes this page from config/keys.cpp and from each command's flags. Edit those. -->

This page lists every [key of the configuration file](#keys) and every [command with its flags](#commands).
[Concepts](concepts.md) explains the terms, and [Configuration](configuration.md) the file and the environment variables.

## Keys

A size is written as `"512M"` or `"1.5G"`, in powers of 1,024. A time is written as `"500ms"`, `"30s"`, `"5m"`, `"2h"` or
`"1d"`. A relative path starts at the file's folder. A default in capitals is the environment variable that is used instead.
)";

constexpr std::string_view reference_commands_head = R"(
## Commands

Every command takes `--help`, and `--state-dir DIR`, which names the [state folder](state.md). A value follows its flag
after a space or `=`. `harrier --version` prints Harrier's own version. A command exits with 0 for success, 1 for a
failure, and 2 for a mistake in the command line, the configuration or a workflow.
)";

std::string markdown_row(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = replace_all(cell, "|", "\\|");
  return fmt::format("| {} |\n", join(cells, " | "));
}

/// Writes down what a command declares. Its targets still hold their defaults.
class DescribedArguments final : public Arguments {
 public:
  void positional(const std::string& name, std::string*, const std::string& help) override {
    usage += ' ' + name;
    add(name, help);
  }

  void optional_positional(const std::string& name, std::string*, const std::string& help) override {
    usage += fmt::format(" [{}]", name);
    add(name, help);
  }

  void option(const std::string& name, const std::string& placeholder, std::string*, const std::string& help) override {
    add(name + ' ' + placeholder, help);
  }

  void option(const std::string& name, const std::string& placeholder, std::vector<std::string>*,
              const std::string& help) override {
    add(name + ' ' + placeholder, help + ". May be repeated");
  }

  void number(const std::string& name, int* target, int least, int most, const std::string& help) override {
    // A default outside the range stands for none.
    const bool names_default = *target >= least && !help.ends_with(fmt::format("({})", *target));
    add(name + " N",
        fmt::format("{}{}. N is from {} to {}", help, names_default ? fmt::format(" ({})", *target) : "", least, most));
  }

  void flag(const std::string& name, bool*, const std::string& help) override { add(name, help); }

  std::string usage;
  std::string rows;

 private:
  void add(const std::string& argument, const std::string& help) {
    rows += markdown_row({fmt::format("`{}`", argument), help + '.'});
  }
};

std::string describe_table(const config::Table& table) {
  std::string text = fmt::format("\n### {}\n\n{}\n\n```toml\n{}\n```\n\n",
                                 table.name.empty() ? "The top level" : table.name, table.introduction, table.example);
  text += "| Key | Type | Default | Meaning |\n|---|---|---|---|\n";
  for (const config::Key& key : table.keys)
    text += markdown_row({fmt::format("`{}`", key.name), key.type, key.fallback, key.meaning});
  return text;
}

std::string describe_command(const CommandEntry& entry) {
  DescribedArguments arguments;
  entry.command->declare(arguments);
  std::string text = fmt::format("\n### harrier {0}\n\n{1}.\n\n```text\nharrier {0}{2} [FLAGS]\n```\n", entry.name,
                                 entry.summary, arguments.usage);
  if (!arguments.rows.empty()) text += "\n| Argument | Meaning (default) |\n|---|---|\n" + arguments.rows;
  return text;
}

}  // namespace

std::string reference_page(const std::vector<CommandEntry>& commands) {
  std::string page(reference_head);
  for (const config::Table& table : config::all_tables()) page += describe_table(table);
  page += reference_commands_head;
  for (const CommandEntry& entry : commands) {
    if (!entry.summary.empty()) page += describe_command(entry);
  }
  return page;
}

}  // namespace harrier::cli
