#include "worker/steps/shell.hpp"

#include <array>
#include <utility>

#include "base/error.hpp"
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

std::vector<std::string> split_arguments(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!quoted && (text[at] == ' ' || text[at] == '\t')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const std::size_t backslashes = std::min(text.find_first_not_of('\\', at), text.size()) - at;
    if (backslashes > 0) {
      const bool before_quote = text.substr(at + backslashes).starts_with('"');
      words.back().append(before_quote ? backslashes / 2 : backslashes, '\\');
      at += backslashes - 1;
      if (before_quote && backslashes % 2 == 1) words.back() += text[++at];
    } else if (text[at] != '"') {
      words.back() += text[at];
    } else if (quoted && text.substr(at + 1).starts_with('"')) {
      words.back() += text[++at];
    } else {
      quoted = !quoted;
    }
  }
  return words;
}

Shell Shell::parse(std::string_view setting) {
  setting = trim(setting);
  const auto [program, format] = split_once(setting, " ").value_or(std::pair(setting, std::string_view()));
  Shell shell{std::string(program),
              std::string(format.empty() ? known_shell(program).argument_format : trim_left(format))};
  if (!contains(shell.argument_format, "{0}")) {
    throw Error(
        "Invalid shell option. Shell must be a valid built-in (bash, sh, cmd, powershell, pwsh) or a format string "
        "containing '{0}'");
  }
  return shell;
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

std::string Shell::extension() const {
  return std::string(known_shell(program).extension);
}

std::string Shell::wrap(std::string_view script) const {
  if (extension() == ".cmd") return fmt::format("@echo off\n{}", script);
  if (extension() != ".ps1") return std::string(script);
  return fmt::format(
      "$ErrorActionPreference = 'stop'\n{}\nif (Test-Path variable:LASTEXITCODE) {{ exit $LASTEXITCODE }}", script);
}

}  // namespace harrier::worker
