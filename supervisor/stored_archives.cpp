#include "supervisor/stored_archives.hpp"

#include "base/log.hpp"

namespace harrier::supervisor {
namespace {

fs::path archive_in(const fs::path& folder, const std::string& name) {
  const auto parts = split_once(name, "/");
  if (!parts || !is_plain_name(parts->first) || !is_plain_name(parts->second) ||
      !name.ends_with(platform().archive_suffix))
    throw Error("'{}' is no name of an action's archive", name);
  return folder / name;
}

}  // namespace

Fd StoredArchives::open(Store store, const std::string& name) {
  const fs::path& folder = store == Store::own ? folder_ : operators_folder_;
  const fs::path file = archive_in(folder, name);
  if (folder.empty() || !is_file(file)) return {};
  // The operator's folder may be one in which a job can make links. The worker opens such a one by itself.
  if (store == Store::operators && is_root() && !is_roots_alone(file)) return {};
  // The daemon removes the archives that have gone unused the longest.
  std::error_code read_only;
  fs::last_write_time(file, fs::file_time_type::clock::now(), read_only);
  return open_for_reading(file);
}

std::pair<std::size_t, Fd> StoredArchives::start_draft() {
  make_directories(folder_, 0700);
  Fd file = drafts_.emplace_back(create_draft(folder_)).file.duplicate();
  return {drafts_.size() - 1, std::move(file)};
}

void StoredArchives::keep_draft(std::size_t number, const std::string& name) {
  const fs::path file = archive_in(folder_, name);
  if (number >= drafts_.size()) throw Error("there is no draft {}", number);
  make_directories(file.parent_path());
  // Another job may store the same archive at once; either is whole.
  std::error_code error;
  fs::rename(drafts_[number].path, file, error);
  if (error) log_warning("cannot keep {}: {}", file.string(), error.message());
}

void StoredArchives::drop_drafts() {
  std::error_code ignored;
  for (const Draft& draft : std::exchange(drafts_, {})) fs::remove(draft.path, ignored);
}

}  // namespace harrier::supervisor
