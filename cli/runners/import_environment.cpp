#include "cli/runners/import_environment.hpp"

#include <fmt/format.h>

#include "base/text/env_file.hpp"
#include "base/text/unicode.hpp"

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

/// How official runners are made to share a host. Here it would send every runner's jobs to one device.
bool pins_devices(std::string_view name) {
  return name.ends_with("_VISIBLE_DEVICES") || name == "TPU_VISIBLE_CHIPS" || name == "GPU_DEVICE_ORDINAL";
}

std::string text_of(const fs::path& file) {
  return decode_text_file(read_file_if_present(file).value_or(""));
}

void merge_variables(const std::string& imported, const fs::path& file, std::vector<std::string>& notes) {
  std::string text = text_of(file);
  StringMap present;
  for (const EnvFile::Entry& entry : EnvFile::parse(text).entries) present[entry.name] = entry.value.value_or("");
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  std::vector<std::string> added;
  for (const auto& [name, value] : read_official_env_file(imported)) {
    if (pins_devices(name)) {
      notes.push_back(
          fmt::format("Left out {}: give the runner a pool with `devices`, and each job gets its own", name));
    } else if (!present.contains(name)) {
      text += value.empty() ? name + "=\n" : env_file_line(name, value);
      added.push_back(name);
    } else if (present.at(name) != value) {
      notes.push_back(fmt::format("Left out {}: {} has another value for it", name, file.string()));
    }
  }
  if (added.empty()) return;
  write_file_atomically(file, text);
  notes.push_back(fmt::format("Added {} to {}, for every runner of this host", join(added, ", "), file.string()));
}

void copy_unless_present(const std::string& imported, const fs::path& file, std::vector<std::string>& notes) {
  const std::string present = text_of(file);
  if (trim(imported).empty() || trim(imported) == trim(present)) return;
  if (!trim(present).empty()) {
    return notes.push_back(fmt::format("Left out its {}: {} differs", file.filename().string(), file.string()));
  }
  write_file_atomically(file, imported);
  notes.push_back(fmt::format("Wrote {}, for every runner of this host", file.string()));
}

}  // namespace

std::vector<std::string> import_environment(const StringMap& files, const fs::path& state_dir) {
  std::vector<std::string> notes;
  make_directories(state_dir);
  merge_variables(decode_text_file(value_or_empty(files, ".env")), state_dir / ".env", notes);
  for (const char* name : {".path", ".setup_info"}) {
    copy_unless_present(decode_text_file(value_or_empty(files, name)), state_dir / name, notes);
  }
  return notes;
}

}  // namespace harrier::cli
