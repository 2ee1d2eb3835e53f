#include "worker/job/job_folders.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/os/host.hpp"
#include "base/text/text.hpp"

namespace harrier::worker {
namespace {

/// A step that used sudo or Docker leaves files that only root can remove.
void remove_job_files(const fs::path& path) {
  try {
    remove_tree(path);
  } catch (const Error&) {
    if (!is_root()) throw;
    // The job could have put a link in the place of any folder on the way but the last, which is not followed.
    std::error_code ignored;
    if (fs::weakly_canonical(path.parent_path(), ignored) != path.parent_path()) throw;
    const FileAccess own_rights;
    remove_tree(path);
  }
}

}  // namespace

JobFolders::JobFolders(fs::path work_folder, std::string_view repository)
    : work(std::move(work_folder)),
      temp(work / "_temp"),
      actions(work / "_actions"),
      tools(work / "_tool"),
      home(work / "_home"),
      container_home(temp / "_github_home"),
      command_files(temp / "_runner_file_commands"),
      event_file(temp / "_github_workflow/event.json") {
  const std::vector<std::string_view> parts = split(repository, '/');
  if (parts.size() != 2 || parts[1].empty() || parts[1] == "." || parts[1] == "..") {
    throw Error("The job names the repository '{}', which is not OWNER/NAME.", repository);
  }
  owner = to_lower(parts[0]);
  const bool is_taken = parts[1] == "_temp" || parts[1] == "_actions" || parts[1] == "_tool" || parts[1] == "_home";
  repository_folder = work / (std::string(parts[1]) + (is_taken ? "+" : ""));
  workspace = repository_folder / parts[1];
}

void JobFolders::prepare(std::string_view clean) const {
  clean_up();
  // Repositories of one name share a path, as on the official runner, but never each other's files.
  const fs::path owner_file = work / ("_owner+" + repository_folder.filename().string());
  const bool owner_changed = read_plain_file_if_present(owner_file) != owner;
  if (owner_changed || iequals(clean, "all")) {
    remove_job_files(repository_folder);
  } else if (iequals(clean, "resources")) {
    remove_job_files(workspace);
  } else if (iequals(clean, "outputs")) {
    for (const fs::path& entry : list_folder(repository_folder)) {
      if (entry != workspace) remove_job_files(entry);
    }
  }
  if (owner_changed) write_file(owner_file, owner);
  for (const fs::path& folder : {command_files, event_file.parent_path(), tools, workspace}) make_directories(folder);
}

void JobFolders::clean_up() const {
  remove_job_files(temp);
  remove_job_files(actions);
}

}  // namespace harrier::worker
