#include "worker/job/job_folders.hpp"

#include <algorithm>

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/os/disks.hpp"
#include "base/text/text.hpp"

namespace harrier::worker {

namespace {

constexpr std::string_view owner_file_prefix = "_owner+";

fs::path owner_file_of(const fs::path& folder) {
  return folder.parent_path() / (std::string(owner_file_prefix) + folder.filename().string());
}

/// A job may have put anything there.
std::optional<std::string> read_owner(const fs::path& file) {
  try {
    return read_plain_file_if_present(file, 1000);
  } catch (const Error&) {
    return "";
  }
}

bool can_write_in(const fs::path& folder) {
  try {
    remove_tree(create_draft(folder).path);
    return true;
  } catch (const Error&) {
    // The operator's link to a disk that is full must stay.
    const DiskState disk = examine_disk(folder).value_or(DiskState());
    return disk.free_bytes == 0 || disk.free_inodes == 0;
  }
}

void write_owner(const fs::path& file, const std::string& owner) {
  clear_away(file, file.parent_path());
  write_file(file, owner);
}

}  // namespace

void clear_away(const fs::path& path, const fs::path& work_folder) {
  try {
    remove_tree(path);
  } catch (const Error&) {
    std::error_code error;
    if (holds_a_mount(path)) throw;
    fs::rename(path, work_folder / (std::string(link::discarded_prefix) + make_uuid()), error);
    if (error) throw;
  }
}

void make_own_folder(const fs::path& path, FileMode mode) {
  if (!is_folder(path) || (is_link(path) && !can_write_in(path))) remove_tree(path);
  make_directories(path, mode);
}

JobFolders::JobFolders(fs::path work_folder, std::string_view repository, const link::ImportedSetup& imported)
    : work(std::move(work_folder)),
      is_imported(imported.keeps_work_folder),
      closed(is_imported ? work / "_temp" : work),
      temp(closed / (is_imported ? "job" : "_temp")),
      actions(work / "_actions"),
      tools(work / "_tool"),
      tool_cache(imported.tool_cache.empty() ? tools : imported.tool_cache),
      home(work / link::home_in_work_folder),
      support(work / "_harrier"),
      container_home(temp / "_github_home"),
      command_files(temp / "_runner_file_commands"),
      event_file(temp / "_github_workflow" / "event.json") {
  const std::vector<std::string_view> parts = split(repository, '/');
  if (parts.size() != 2 || !is_plain_name(parts[1])) {
    throw Error("The job names the repository '{}', which is not OWNER/NAME.", repository);
  }
  owner = to_lower(parts[0]);
  const std::string name = platform().ignores_case ? to_lower(parts[1]) : std::string(parts[1]);
  const bool is_taken =
      name == "_temp" || name == "_actions" || name == "_tool" || name == "_home" || name == "_harrier";
  repository_folder = work / (std::string(parts[1]) + (is_taken ? "+" : ""));
  workspace = repository_folder / parts[1];
}

void JobFolders::prepare(std::string_view clean) const {
  for (const fs::path& folder : {work / "_temp", actions, support}) clear_away(folder, work);
  // Repositories of one name share a path, as on the official runner, but never each other's files.
  const fs::path owner_file = owner_file_of(repository_folder);
  const std::optional<std::string> last_owner = read_owner(owner_file);
  // What the official runner has left names no owner.
  const bool owner_changed = last_owner ? last_owner != owner : !is_imported;
  if (owner_changed || iequals(clean, "all")) {
    clear_away(repository_folder, work);
  } else if (iequals(clean, "resources")) {
    clear_away(workspace, work);
  } else if (iequals(clean, "outputs")) {
    for (const fs::path& entry : list_folder(repository_folder)) {
      if (entry != workspace) clear_away(entry, work);
    }
  }
  if (last_owner != owner) write_owner(owner_file, owner);
  mend();
  if (is_imported || !platform().has_linux_kernel) return;
  // They were open to all if a container's user could have them in no other way.
  std::error_code ignored;
  for (const fs::path& folder : {tools, repository_folder, workspace})
    fs::permissions(folder, fs::perms::group_write | fs::perms::others_write, fs::perm_options::remove, ignored);
}

void JobFolders::prepare_home() const {
  const fs::path owner_file = owner_file_of(home);
  const std::optional<std::string> last_owner = read_owner(owner_file);
  // A home that names no owner may have served each whose workspace is here.
  const auto names_another = [this](const fs::path& file) {
    return file.filename().string().starts_with(owner_file_prefix) && read_owner(file) != owner;
  };
  if (last_owner ? last_owner != owner : std::ranges::any_of(list_folder(work), names_another)) clear_away(home, work);
  if (last_owner != owner) write_owner(owner_file, owner);
  make_own_folder(home, 0700);
}

void JobFolders::mend() const {
  make_own_folder(closed, 0700);
  for (const fs::path& folder : {temp, command_files, event_file.parent_path(), tools, repository_folder, workspace})
    make_own_folder(folder);
  if (!is_folder(tool_cache)) make_own_folder(tool_cache);
}

void JobFolders::clean_up() const {
  for (const fs::path& folder : {work / "_temp", actions, support}) remove_tree(folder);
}

}  // namespace harrier::worker
