#include "worker/steps/shell.hpp"

#include <array>
#include <utility>

#include <algorithm>
#include "base/error.hpp"
#include "base/text/command_line.hpp"
#include "base/text/text.hpp"

namespace harrier::worker {
namespace {

struct KnownShell {
  std::string_view name;
  std::string_view argument_format;
  std::string_view extension;
};

constexpr std::array<KnownShell, 6> known_shells{{{"bash", "--noprofile --norc -e -o pipefail {0}", ".sh"},
                                                  {"sh", "-e {0}", ".sh"},
                                                  {"python", "{0}", ".py"},
                                                  {"pwsh", "-command \". '{0}'\"", ".ps1"},
                                                  {"powershell", "-command \". '{0}'\"", ".ps1"},
                                                  {"cmd", "/D /E:ON /V:OFF /S /C \"CALL \"{0}\"\"", ".cmd"}}};

KnownShell known_shell(std::string_view name) {
  for (const KnownShell& shell : known_shells) {
    if (iequals(shell.name, name)) return shell;
  }
  return {};
}

std::string fill_in(std::string_view format, std::string_view script_path) {
  std::string result;
  while (!format.empty()) {
    const std::size_t size = format.starts_with("{0}")                              ? 3
                             : format.starts_with("{{") || format.starts_with("}}") ? 2
                                                                                    : 1;
    if (size == 1 && (format[0] == '{' || format[0] == '}')) {
      throw Error("Invalid shell option. Apart from '{0}', braces must be doubled.");
    }
    result += size == 3 ? script_path : format.substr(0, 1);
    format.remove_prefix(size);
  }
  return result;
}

}  // namespace

Shell Shell::parse(std::string_view setting) {
  setting = trim(setting);
  const auto [program, format] = split_once(setting, " ").value_or(std::pair(setting, std::string_view()));
  return {std::string(program), std::string(format.empty() ? known_shell(program).argument_format : trim_left(format))};
}

void Shell::check() const {
  if (!contains(argument_format, "{0}")) {
    throw Error(
        "Invalid shell option. Shell must be a valid built-in (bash, sh, cmd, powershell, pwsh) or a format string "
        "containing '{0}'");
  }
}

std::vector<std::string> Shell::arguments(const std::string& script_path) const {
  // Split first: the path stays one word whatever it holds.
  std::vector<std::string> words = split_arguments(argument_format);
  for (std::string& word : words) {
    const bool in_powershell_quotes = extension() == ".ps1" && contains(word, "'{0}'");
    word = fill_in(word, in_powershell_quotes ? replace_all(script_path, "'", "''") : script_path);
  }
  return words;
}

std::string Shell::argument_line(const std::string& script_path) const {
  const std::string_view before = std::string_view(argument_format).substr(0, argument_format.find("{0}"));
  const bool is_quoted = before.ends_with('"') || std::ranges::count(before, '"') % 2 == 1;
  if (extension() == ".ps1" && contains(argument_format, "'{0}'"))
    return fill_in(argument_format, replace_all(script_path, "'", "''"));
  // The official runner would cut a path with a blank in two.
  return fill_in(argument_format, is_quoted ? script_path : join_arguments({script_path}));
}

void Shell::pass_script(const std::string& script_path, executors::StepCommand& command) const {
  if (platform().passes_command_line) {
    command.argument_line = argument_line(script_path);
  } else {
    command.arguments = arguments(script_path);
  }
}

std::string Shell::wrap(std::string_view script, const Platform& system) const {
  std::string text(script);
  // Only these very spellings, as on the official runner.
  if (program == "cmd") text = "@echo off\n" + text;
  if (program == "pwsh" || program == "powershell") {
    text = fmt::format(
        "$ErrorActionPreference = 'stop'\n{}\nif ((Test-Path -LiteralPath variable:\\LASTEXITCODE)) {{ exit "
        "$LASTEXITCODE }}",
        text);
  }
  return system.line_end == "\n" ? text : replace_all(replace_all(text, "\r\n", "\n"), "\n", system.line_end);
}

std::string Shell::extension() const {
  return std::string(known_shell(program).extension);
}

}  // namespace harrier::worker
