#include "supervisor/job_files.hpp"

#include "base/os/descriptors.hpp"
#include "base/os/disks.hpp"
#include "executors/host.hpp"

namespace harrier::supervisor {
namespace {

fs::path in_use_marker(const fs::path& copy) {
  return copy.string() + ".used";
}

Fd pin_as(const std::optional<User>& user, const fs::path& folder) {
  std::optional<FileAccess> as_user;
  if (user) as_user.emplace(*user);
  return pin_folder(folder / ".");
}

/// Its path had no link when it was imported. Through one, a job could have root give it all that is in its home.
Fd pin_imported(const std::optional<User>& user, const fs::path& folder) {
  if (Fd pinned = pin_folder_without_links(folder)) return pinned;
  {
    std::optional<FileAccess> as_user;
    if (user) as_user.emplace(*user);
    make_directories(folder);
  }
  Fd pinned = pin_folder_without_links(folder);
  if (!pinned) {
    throw Error("a link now leads to the work folder {}; if you have moved it, run `harrier import --replace`",
                folder.string());
  }
  return pinned;
}

}  // namespace

Fd pin_work_folder(const link::Assignment& assignment, const std::optional<User>& user) {
  const fs::path& folder = assignment.work_folder;
  Fd pinned = assignment.imported.keeps_work_folder ? pin_imported(user, folder) : pin_as(user, folder);
  const std::optional<FileOwner> owner = pinned ? owner_of(path_through(pinned)) : std::nullopt;
  if (!owner) throw Error("the job's user cannot reach the work folder {}", folder.string());
  if (user && owner->user != user->uid) throw Error("the work folder {} is not {}'s", folder.string(), user->name);
  return pinned;
}

JobFiles::JobFiles(const link::Assignment* assignment, const std::optional<User>& user)
    : assignment_(*assignment),
      work_folder_(pin_work_folder(*assignment, user)),
      owner_(user ? FileOwner{user->uid, user->gid} : owner_of(path_through(work_folder_)).value()),
      marker_(assignment->spool_folder / "files-given-back"),
      are_given_back_(is_file(marker_)) {
  // The operator may have made a folder there since, to mount something in it.
  for (const fs::path& entry : list_folder(path_through(work_folder_))) {
    if (!is_link(entry) && owner_of(entry).value_or(owner_).user != owner_.user) expect_changes();
  }
}

void JobFiles::expect_changes() {
  if (std::exchange(are_given_back_, false)) remove_tree(marker_);
}

Task<> JobFiles::give_back() {
  if (are_given_back_) co_return;
  Task<> giving = run_blocking([this](const std::stop_token&) {
    give(path_through(work_folder_) / ".", owner_);
    for (const Copy& copy : copies_) give(copy.folder, owner_);
  });
  co_await std::move(giving);
  write_file(marker_, "");
  are_given_back_ = true;
}

Task<> JobFiles::remove_temporary_files() {
  if (!assignment_.imported.keeps_work_folder) co_return;
  Task<> removing = run_blocking([this](const std::stop_token&) {
    const fs::path temp = path_through(work_folder_) / "_temp";
    executors::give_tree(temp, owner_.user, owner_.group);
    const FileAccess as_user(User{.uid = owner_.user, .gid = owner_.group});
    remove_tree(temp);
  });
  co_await std::move(removing);
}

Task<> JobFiles::lend(std::vector<std::string> entries, FileOwner owner) {
  if (owner.user == 0) throw Error("no file is lent to root");
  std::vector<fs::path> folders = cache_folders();
  for (const std::string& name : entries) {
    if (!is_plain_name(name)) throw Error("'{}' is no entry of the work folder", name);
    folders.push_back(path_through(work_folder_) / name);
  }
  expect_changes();
  Task<> lending = run_blocking([this, &folders, owner](const std::stop_token&) {
    for (const fs::path& folder : folders) give(folder, owner);
  });
  co_await std::move(lending);
}

Task<> JobFiles::take_caches() {
  if (!copies_.empty()) throw Error("the job has its caches already");
  std::vector<Copy> copies;
  Task<> taking = run_blocking([this, &copies](const std::stop_token&) {
    for (const link::CacheFolder& cache : assignment_.caches) copies.push_back(take_copy(cache));
  });
  co_await std::move(taking);
  copies_ = std::move(copies);
}

std::vector<fs::path> JobFiles::cache_folders() const {
  std::vector<fs::path> folders;
  for (const Copy& copy : copies_) folders.push_back(copy.folder);
  return folders;
}

Task<> JobFiles::return_caches(link::Remarks remarks) {
  const std::vector<Copy> copies = std::exchange(copies_, {});
  for (const Copy& copy : copies) {
    std::string line;
    Task<> tidying = run_blocking([&](const std::stop_token& stop) { line = tidy(copy, stop); });
    co_await std::move(tidying);
    if (!line.empty()) remarks({line});
  }
}

void JobFiles::give(const fs::path& folder, FileOwner owner) const {
  executors::give_tree(folder, owner.user, owner.group,
                       container::noted_as_mounted(container::engine_marker(assignment_.spool_folder)));
}

JobFiles::Copy JobFiles::take_copy(const link::CacheFolder& cache) const {
  make_directories(cache.path);
  Copy copy{&cache};
  for (int number = 1; !copy.lock; ++number) {
    copy.folder = cache.path / std::to_string(number);
    copy.lock = try_lock_file(copy.folder.string() + ".lock");
  }
  make_directories(copy.folder, 0700);
  if (is_file(in_use_marker(copy.folder)) || owner_of(copy.folder).value_or(owner_).user != owner_.user)
    give(copy.folder, owner_);
  write_file(in_use_marker(copy.folder), "");
  return copy;
}

std::string JobFiles::tidy(const Copy& copy, const std::stop_token& stop) const {
  const std::uint64_t limit = copy.cache->limit;
  const std::uint64_t size = limit == 0 ? 0 : disk_usage(copy.folder, stop);
  std::string outcome;
  if (size > limit && !copy.cache->goes_whole)
    outcome = fmt::format("has lost its {} least recently used file(s)",
                          remove_stalest_files(copy.folder, size - limit, stop));
  // Folders alone can take more than the limit.
  if (size > limit && (copy.cache->goes_whole || disk_usage(copy.folder, stop) > limit)) {
    remove_tree(copy.folder);
    outcome = "was emptied";
  }
  if (!are_given_back_) give(copy.folder, owner_);
  remove_tree(in_use_marker(copy.folder));
  if (outcome.empty()) return {};
  return fmt::format("The cache '{}' has grown to {}, past its limit of {}, and {}.",
                     copy.cache->path.filename().string(), format_size(size), format_size(limit), outcome);
}

}  // namespace harrier::supervisor
