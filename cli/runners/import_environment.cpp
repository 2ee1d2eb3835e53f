#include "cli/runners/import_environment.hpp"

#include <fmt/format.h>

#include "base/text/env_file.hpp"
#include "base/text/unicode.hpp"
#include "daemon/state/environment.hpp"

namespace harrier::cli {
namespace {

/// As the official runner reads it, to which quotes and comments are part of a value. An empty value, which unsets
/// its variable, is kept.
StringMap read_official_env_file(const std::string& text) {
  StringMap assignments;
  const std::string lines = replace_all(text, "\r", "\n");
  for (const std::string_view line : split(lines, '\n')) {
    const auto pair = split_once(line, "=");
    const std::string name(pair ? trim(pair->first) : "");
    if (pair && !name.empty() && !name.starts_with('#')) assignments[name] = pair->second;
  }
  return assignments;
}

std::string env_line(const std::string& name, const std::string& value) {
  return value.empty() ? name + "=\n" : env_file_line(name, value);
}

void share_connection_settings(const StringMap& variables, const fs::path& file, std::vector<std::string>& notes) {
  std::string text = decode_text_file(read_file_if_present(file).value_or(""));
  StringMap present;
  for (const EnvFile::Entry& entry : EnvFile::parse(text).entries) present[entry.name] = entry.value.value_or("");
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  std::vector<std::string> added;
  for (const auto& [name, value] : variables) {
    if (!daemon::is_network_setting(name) && !name.starts_with("GITHUB_ACTIONS_RUNNER_")) continue;
    if (!present.contains(name)) {
      text += env_line(name, value);
      added.push_back(name);
    } else if (present.at(name) != value) {
      notes.push_back(fmt::format("Only its steps get its {}: Harrier uses the one in {}", name, file.string()));
    }
  }
  if (added.empty()) return;
  write_file_atomically(file, text);
  notes.push_back(fmt::format("Added {} to {}, for every runner of this host", join(added, ", "), file.string()));
}

}  // namespace

StringMap old_variables(const OldRunner& old, const User& user) {
  StringMap variables = old.service ? old.service->variables : StringMap();
  for (const fs::path& file : old.service ? old.service->variable_files : std::vector<fs::path>()) {
    // Where a job could have put a link, root reads only what that job could.
    std::optional<FileAccess> as_user;
    if (is_root() && !is_roots_alone(file)) as_user.emplace(user);
    if (is_file(file)) daemon::apply_env_file(read_file(file, config::max_config_bytes), variables);
  }
  // The service's script sets it from that file.
  if (old.files.contains(".path")) variables.erase("PATH");
  for (const auto& [name, value] : read_official_env_file(decode_text_file(value_or_empty(old.files, ".env"))))
    variables[name] = value;
  return variables;
}

std::vector<std::string> import_environment(const OldRunner& old, const StringMap& variables,
                                            const daemon::RunnerFolder& target, const fs::path& state_dir) {
  std::vector<std::string> notes;
  StringMap texts{{".env", ""}};
  for (const auto& [name, value] : variables) texts[".env"] += env_line(name, value);
  for (const char* name : {".path", ".setup_info"}) texts[name] = decode_text_file(value_or_empty(old.files, name));
  target.create();
  std::vector<std::string> kept;
  for (const auto& [name, text] : texts) {
    if (trim(text).empty()) {
      remove_tree(target.path() / name);
    } else {
      write_file_atomically(target.path() / name, text);
      kept.push_back(name);
    }
  }
  if (!kept.empty())
    notes.push_back(fmt::format("Kept its {}, which you now edit in {}", join(kept, ", "), target.path().string()));
  for (const auto& [name, value] : variables) {
    if (daemon::pins_devices(name))
      notes.push_back(fmt::format("Its {} counts only while no pool leases devices", name));
  }
  share_connection_settings(variables, state_dir / ".env", notes);
  return notes;
}

}  // namespace harrier::cli
