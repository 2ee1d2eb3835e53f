#include "worker/commands/file_commands.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "base/crypto/crypto.hpp"
#include "base/text/unicode.hpp"

namespace harrier::worker {
namespace {

constexpr std::size_t max_summary_bytes = 1 << 20;

bool takes_subjects(const StepRun& run) {
  return run.job.message.flag("actions_runner_allow_artifacts_file") ||
         is_switched_on(run.environment.host_variable("ACTIONS_RUNNER_ALLOW_ARTIFACTS_FILE"));
}

void read_paths(StepRun& run, const std::string& text, ArtifactSubjects&) {
  // Linux starts no program with a longer variable.
  constexpr std::size_t longest_path = 128 << 10;
  std::vector<std::string> latest_first;
  std::unordered_set<std::string_view> seen;
  std::size_t bytes = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const auto is_line_end = [](char c) { return c == '\n' || c == '\r'; };
    const std::size_t start = std::find_if(rest.rbegin(), rest.rend(), is_line_end).base() - rest.begin();
    const std::string_view line = rest.substr(start);
    rest = rest.substr(0, start == 0 ? 0 : start - 1);
    if (line.empty() || !seen.insert(line).second) continue;
    bytes += line.size() + 1;
    if (bytes > longest_path)
      throw Error("$GITHUB_PATH names more than {} of folders, with which no step could start",
                  format_size(longest_path));
    latest_first.emplace_back(line);
  }
  run.path_changes.insert(run.path_changes.end(), latest_first.rbegin(), latest_first.rend());
}

void read_env(StepRun& run, const std::string& text, ArtifactSubjects&) {
  read_pairs(text, [&run](std::string_view name, std::string_view value) {
    if (iequals(name, "NODE_OPTIONS"))
      return run.log.error("Can't store NODE_OPTIONS output parameter using '$GITHUB_ENV' command.");
    run.env_changes.emplace_back(name, value);
  });
}

void read_summary(StepRun& run, const std::string& text, ArtifactSubjects&) {
  if (text.size() > max_summary_bytes) {
    return run.log.error(
        fmt::format("$GITHUB_STEP_SUMMARY upload aborted, supports content up to a size of {}k, got {}k.",
                    max_summary_bytes / 1024, text.size() / 1024));
  }
  run.log.add_summary(run.parent != nullptr ? make_uuid() : run.log.report().id, text);
}

void read_state(StepRun& run, const std::string& text, ArtifactSubjects&) {
  read_pairs(text, [&run](std::string_view name, std::string_view value) {
    if (run.node != nullptr) run.node->state.set(name, value);
  });
}

void read_outputs(StepRun& run, const std::string& text, ArtifactSubjects&) {
  read_pairs(text, [&run](std::string_view name, std::string_view value) { run.outputs.set(name, value); });
}

void read_subjects(StepRun& run, const std::string& text, ArtifactSubjects& subjects) {
  if (!takes_subjects(run)) return;
  if (text.size() > ArtifactSubjects::max_file_bytes) {
    throw Error("$GITHUB_ARTIFACTS is larger than the limit of {} bytes", ArtifactSubjects::max_file_bytes);
  }
  const std::size_t added = subjects.declare(text, run.job.folders.workspace, run.job_container);
  if (added == 0) return;
  run.log.write(fmt::format("Captured {} artifact subject(s) from this step (job total: {}).", added, subjects.size()));
}

struct CommandFile {
  const char* key;
  const char* prefix;
  /// Null for a file that only the step reads.
  void (*read)(StepRun&, const std::string&, ArtifactSubjects&);
};

constexpr std::array<CommandFile, 7> command_files{{{"path", "add_path_", read_paths},
                                                    {"env", "set_env_", read_env},
                                                    {"step_summary", "step_summary_", read_summary},
                                                    {"state", "save_state_", read_state},
                                                    {"output", "set_output_", read_outputs},
                                                    {"artifacts", "artifacts_", read_subjects},
                                                    {"artifacts_list", "artifacts_list_", nullptr}}};

/// Only on Windows is a CR before the LF part of it.
std::string_view without_line_end(std::string_view text) {
  if (text.ends_with(platform().line_end)) return text.substr(0, text.size() - platform().line_end.size());
  return text.substr(0, text.size() - (text.ends_with('\n') ? 1 : 0));
}

/// Removes the first line from `text`.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
  text.remove_prefix(line.size());
  return without_line_end(line);
}

std::string_view take_block(std::string_view& text, std::string_view delimiter) {
  const std::string_view all = text;
  while (!text.empty()) {
    const std::size_t size = all.size() - text.size();
    if (take_line(text) == delimiter) return without_line_end(all.substr(0, size));
  }
  if (!all.empty() && !all.ends_with('\n')) throw Error("Invalid value. EOF marker missing new line.");
  throw Error("Invalid value. Matching delimiter not found '{}'", delimiter);
}

}  // namespace

void read_pairs(std::string_view text, const std::function<void(std::string_view, std::string_view)>& on_pair) {
  constexpr int most_pairs = 100'000;
  for (int count = 0; !text.empty();) {
    const std::string_view line = take_line(text);
    if (line.empty()) continue;
    if (++count > most_pairs) throw Error("The file sets more than {} values.", most_pairs);
    const std::size_t equals = line.find('=');
    const std::size_t arrows = line.find("<<");
    if (equals < arrows) {
      if (equals == 0) throw Error("Invalid format '{}'. Name must not be empty", line);
      on_pair(line.substr(0, equals), line.substr(equals + 1));
    } else if (arrows == std::string_view::npos) {
      throw Error("Invalid format '{}'", line);
    } else if (arrows == 0 || arrows + 2 == line.size()) {
      throw Error("Invalid format '{}'. Name must not be empty and delimiter must not be empty", line);
    } else {
      on_pair(line.substr(0, arrows), take_block(text, line.substr(arrows + 2)));
    }
  }
}

CommandFiles::CommandFiles(StepRun* run, ArtifactSubjects* subjects)
    : run_(*run), subjects_(*subjects), suffix_(make_uuid()) {
  const JobInputs& job = run_.job;
  // An earlier step may have emptied the temporary folder.
  make_directories(job.folders.command_files);
  for (const CommandFile& file : command_files) {
    const fs::path path = job.folders.command_files / (file.prefix + suffix_);
    write_file(path, file.read == nullptr && takes_subjects(run_) ? subjects_.to_json() : "");
    // For whichever user a container has. The work folder keeps others out.
    std::error_code ignored;
    if (run_.job_container != nullptr) fs::permissions(path, fs::perms{0666}, ignored);
    run_.github.set(file.key, path.string());
  }
}

void CommandFiles::read() const {
  for (const CommandFile& file : command_files) {
    if (file.read == nullptr) continue;
    try {
      const std::string bytes =
          read_plain_file_if_present(run_.job.folders.command_files / (file.prefix + suffix_)).value_or("");
      if (!bytes.empty()) file.read(run_, repair_utf8(decode_text_file(bytes)), subjects_);
    } catch (const Error& error) {
      run_.log.error(fmt::format("Unable to process file command '{}' successfully.", file.key));
      run_.log.error(error.what());
      run_.command_failed = true;
    }
  }
}

}  // namespace harrier::worker
