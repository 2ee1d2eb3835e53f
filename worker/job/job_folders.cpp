#include "worker/job/job_folders.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text/text.hpp"

namespace harrier::worker {

namespace {

constexpr std::string_view owner_file_prefix = "_owner+";

fs::path owner_file_of(const fs::path& folder) {
  return folder.parent_path() / (std::string(owner_file_prefix) + folder.filename().string());
}

}  // namespace

JobFolders::JobFolders(fs::path work_folder, std::string_view repository, const link::ImportedSetup& imported)
    : work(std::move(work_folder)),
      is_imported(imported.keeps_work_folder),
      closed(is_imported ? work / "_temp" : work),
      temp(closed / (is_imported ? "job" : "_temp")),
      actions(work / "_actions"),
      tools(work / "_tool"),
      tool_cache(imported.tool_cache.empty() ? tools : imported.tool_cache),
      home(work / link::home_in_work_folder),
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
  const fs::path owner_file = owner_file_of(repository_folder);
  const std::optional<std::string> last_owner = read_plain_file_if_present(owner_file);
  // What the official runner has left names no owner.
  const bool owner_changed = last_owner ? last_owner != owner : !is_imported;
  if (owner_changed || iequals(clean, "all")) {
    remove_tree(repository_folder);
  } else if (iequals(clean, "resources")) {
    remove_tree(workspace);
  } else if (iequals(clean, "outputs")) {
    for (const fs::path& entry : list_folder(repository_folder)) {
      if (entry != workspace) remove_tree(entry);
    }
  }
  if (last_owner != owner) write_file(owner_file, owner);
  make_directories(closed, 0700);
  for (const fs::path& folder : {command_files, event_file.parent_path(), tools, tool_cache, workspace})
    make_directories(folder);
  if (is_imported) return;
  // They were open to all if a container's user could have them in no other way.
  std::error_code ignored;
  for (const fs::path& folder : {tools, repository_folder, workspace})
    fs::permissions(folder, fs::perms::group_write | fs::perms::others_write, fs::perm_options::remove, ignored);
}

void JobFolders::prepare_home() const {
  const fs::path owner_file = owner_file_of(home);
  const std::optional<std::string> last_owner = read_plain_file_if_present(owner_file);
  // A home that names no owner may have served each whose workspace is here.
  const auto names_another = [this](const fs::path& file) {
    return file.filename().string().starts_with(owner_file_prefix) && read_plain_file_if_present(file) != owner;
  };
  if (last_owner ? last_owner != owner : std::ranges::any_of(list_folder(work), names_another)) remove_tree(home);
  if (last_owner != owner) write_file(owner_file, owner);
  make_directories(home, 0700);
}

void JobFolders::clean_up() const {
  remove_tree(work / "_temp");
  remove_tree(actions);
}

}  // namespace harrier::worker
