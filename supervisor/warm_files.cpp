#include "supervisor/warm_files.hpp"

#include "base/error.hpp"
#include "base/os/disks.hpp"
#include "base/text/text.hpp"

namespace harrier::supervisor {

WarmFiles::~WarmFiles() {
  std::error_code ignored;
  for (const auto& [number, draft] : drafts_) fs::remove(draft.path, ignored);
}

fs::path WarmFiles::path_of(const std::string& name) const {
  if (folder_.path.empty()) throw Error("that warm start is off");
  if (!is_plain_name(name)) throw Error("'{}' is no name of a copy", name.substr(0, 100));
  return folder_.path / name;
}

Fd WarmFiles::open(const std::string& name) {
  const fs::path file = path_of(name);
  if (!is_file(file)) return {};
  // The daemon removes the copies that have gone unused the longest.
  std::error_code read_only;
  fs::last_write_time(file, fs::file_time_type::clock::now(), read_only);
  return open_for_reading(file);
}

void WarmFiles::remove(const std::string& name) {
  remove_tree(path_of(name));
}

std::pair<std::size_t, Fd> WarmFiles::start_draft(std::uint64_t size) {
  const fs::path parent = path_of("draft").parent_path().parent_path();
  if (size > folder_.limit) throw Error("it is larger than the pool's limit of {}", format_size(folder_.limit));
  const std::uint64_t room = examine_disk(parent).value_or(DiskState()).free_bytes;
  if (room < size || room - size < min_free_) throw Error("the disk has no room for it above disk.min_free");
  make_directories(parent, 0700);
  const Draft& draft = drafts_.emplace(++drafts_started_, create_draft(parent)).first->second;
  return {drafts_started_, draft.file.duplicate()};
}

void WarmFiles::end_draft(std::size_t number, const std::string& name) {
  if (!drafts_.contains(number)) throw Error("there is no draft {}", number);
  const fs::path& draft = drafts_.at(number).path;
  std::error_code error;
  if (name.empty()) {
    fs::remove(draft, error);
  } else {
    const fs::path file = path_of(name);
    make_directories(folder_.path, 0700);
    // Git opens a pack anew through the descriptor that it is given. The folders keep everyone else out.
    fs::permissions(draft, fs::perms{0444}, error);
    // Another job may store the same at once; either is whole.
    if (!error) fs::rename(draft, file, error);
    if (error) throw Error("cannot keep {}: {}", file.string(), error.message());
  }
  drafts_.erase(number);
}

}  // namespace harrier::supervisor
