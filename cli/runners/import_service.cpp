#include "cli/runners/import_service.hpp"

#include <algorithm>

namespace harrier::cli {
namespace {

/// As systemd splits a value: quotes hold a word together, and a backslash takes the next character as it is.
std::vector<std::string> words_of_unit(std::string_view text) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (at + 1 < text.size() && (c == '\\' || text.substr(at).starts_with("%%"))) {
      words.back() += text[++at];
    } else if (quote != 0 ? c == quote : c == '"' || c == '\'') {
      quote = quote != 0 ? '\0' : c;
    } else if (quote == 0 && (c == ' ' || c == '\t')) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  std::erase(words, "");
  return words;
}

/// A sign in front of a path says how systemd treats a failure.
fs::path without_signs(std::string_view path) {
  return path.substr(std::min(path.find_first_not_of("-@:+!"), path.size()));
}

/// An empty value clears a list.
void set_in_service(OldService& service, std::string_view key, std::string_view value) {
  const std::vector<std::string> words = words_of_unit(value);
  if (key == "User") service.user = value;
  if (key == "Group") service.group = value;
  if (key == "ExecStart") service.program = words.empty() ? fs::path() : without_signs(words.front());
  if (key == "WorkingDirectory") service.directory = without_signs(value);
  if (key == "SupplementaryGroups") {
    if (value.empty()) service.groups.clear();
    service.groups.insert(service.groups.end(), words.begin(), words.end());
  } else if (key == "EnvironmentFile") {
    value.empty() ? service.variable_files.clear() : service.variable_files.push_back(without_signs(value));
  } else if (key == "Environment") {
    if (value.empty()) service.variables.clear();
    for (const std::string& word : words) {
      if (const auto pair = split_once(word, "=")) service.variables[std::string(pair->first)] = pair->second;
    }
  }
}

}  // namespace

void OldService::read(std::string_view text) {
  bool is_in_service = false;
  for (const std::string& line : split_list(replace_all(text, "\\\n", " "), "\n")) {
    if (line.starts_with('[')) is_in_service = line == "[Service]";
    const auto pair = split_once(line, "=");
    if (is_in_service && pair) set_in_service(*this, trim(pair->first), trim(pair->second));
  }
}

bool OldService::starts_runner_in(const fs::path& folder) const {
  const auto is_the_folder = [&folder](const fs::path& path) {
    std::error_code missing;
    return path.is_absolute() && fs::canonical(path, missing) == folder;
  };
  const bool is_runner = program.filename() == "runsvc.sh" || program.filename() == "run.sh";
  return (is_runner && is_the_folder(program.parent_path())) ||
         (unit.filename().string().starts_with("actions.runner.") && is_the_folder(directory));
}

std::optional<OldService> find_old_service(const fs::path& folder, const fs::path& units) {
  if (!platform().has_linux_kernel) return std::nullopt;
  for (const fs::path& unit : list_folder(units)) {
    if (unit.extension() != ".service") continue;
    std::vector<fs::path> files = list_folder(unit.string() + ".d");
    std::erase_if(files, [](const fs::path& file) { return file.extension() != ".conf"; });
    files.insert(files.begin(), unit);
    OldService service{.unit = unit};
    for (const fs::path& file : files) {
      if (is_roots_alone(file) && is_file(file)) service.read(read_attribute(file));
    }
    if (service.starts_runner_in(folder)) return service;
  }
  return std::nullopt;
}

}  // namespace harrier::cli
