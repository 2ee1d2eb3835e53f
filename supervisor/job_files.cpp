#include "supervisor/job_files.hpp"

#include "base/os/descriptors.hpp"
#include "executors/host.hpp"

namespace harrier::supervisor {
namespace {

fs::path in_use_marker(const fs::path& copy) {
  return copy.string() + ".used";
}

}  // namespace

Fd pin_work_folder(const fs::path& folder, const std::optional<User>& user) {
  std::optional<FileAccess> as_user;
  if (user) as_user.emplace(*user);
  Fd pinned = pin_folder(folder / ".");
  const std::optional<FileOwner> owner = pinned ? owner_of(path_through(pinned)) : std::nullopt;
  if (!owner) throw Error("the job's user cannot reach the work folder {}", folder.string());
  if (user && owner->user != user->uid) throw Error("the work folder {} is not {}'s", folder.string(), user->name);
  return pinned;
}

JobFiles::JobFiles(const link::Assignment* assignment, const std::optional<User>& user)
    : assignment_(*assignment),
      work_folder_(pin_work_folder(assignment->work_folder, user)),
      owner_(user ? FileOwner{user->uid, user->gid} : owner_of(path_through(work_folder_)).value()),
      marker_(assignment->spool_folder / "files-given-back"),
      are_given_back_(is_file(marker_)) {}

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
    std::uint64_t size = 0;
    Task<> tidying = run_blocking([&](const std::stop_token& stop) { size = tidy(copy, stop); });
    co_await std::move(tidying);
    if (size == 0) continue;
    remarks({fmt::format("The cache '{}' has grown to {}, past its limit of {}, and was emptied.",
                         copy.cache->path.filename().string(), format_size(size), format_size(copy.cache->limit))});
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

std::uint64_t JobFiles::tidy(const Copy& copy, const std::stop_token& stop) const {
  const std::uint64_t size = copy.cache->limit == 0 ? 0 : disk_usage(copy.folder, stop);
  const bool is_past_limit = size > copy.cache->limit;
  if (is_past_limit) remove_tree(copy.folder);
  if (!are_given_back_) give(copy.folder, owner_);
  remove_tree(in_use_marker(copy.folder));
  return is_past_limit ? size : 0;
}

}  // namespace harrier::supervisor
