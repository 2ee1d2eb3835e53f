#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/os/disks.hpp"
#include "base/os/linux/tree_walk.hpp"

namespace harrier {
namespace {

/// In nanoseconds. Zero is right for a time before 1970 too.
std::uint64_t last_use_of(const struct statx& status) {
  const auto count = [](const statx_timestamp& time) {
    return time.tv_sec < 0 ? 0 : (static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000) + time.tv_nsec;
  };
  return std::max(count(status.stx_atime), count(status.stx_mtime));
}

std::uint64_t bytes_on_disk(const struct statx& status) {
  return status.stx_blocks * 512;
}

class UseLister final : public TreeVisitor {
 public:
  explicit UseLister(std::stop_token stop) : stop_(std::move(stop)) {}

  bool visit_file(const TreeEntry& file) override {
    uses.emplace_back(last_use_of(file.status), bytes_on_disk(file.status));
    return true;
  }
  bool enter_folder(int descriptor, const struct statx& status) override {
    open_to_owner(descriptor, status);
    return true;
  }
  bool is_stopped() const override { return stop_.stop_requested(); }

  /// The time and the size of each file.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> uses;

 private:
  std::stop_token stop_;
};

/// Removes all files from before `cut_off`, and of those from that very moment enough to free `rest`.
class StaleRemover final : public TreeVisitor {
 public:
  StaleRemover(std::uint64_t cut_off, std::uint64_t rest) : cut_off_(cut_off), rest_(rest) {}

  bool visit_file(const TreeEntry& file) override {
    const std::uint64_t used = last_use_of(file.status);
    if (used > cut_off_ || (used == cut_off_ && rest_ == 0)) return true;
    if (::unlinkat(file.parent, file.name, 0) != 0) return false;
    if (used == cut_off_) rest_ -= std::min(rest_, bytes_on_disk(file.status));
    ++removed;
    return true;
  }
  bool enter_folder(int, const struct statx&) override {
    removed_before_ = removed;
    return true;
  }
  bool leave_folder(int parent, const char* name) override {
    // A folder that the job left empty stays.
    if (removed != removed_before_ && ::unlinkat(parent, name, AT_REMOVEDIR) == 0) removed_before_ = 0;
    return true;
  }

  std::size_t removed = 0;

 private:
  std::uint64_t cut_off_;
  std::uint64_t rest_;
  std::size_t removed_before_ = 0;
};

}  // namespace

std::size_t remove_stalest_files(const fs::path& folder, std::uint64_t bytes, const std::stop_token& stop) {
  const fs::path content = folder / ".";
  UseLister lister(stop);
  walk_tree(content.c_str(), lister);
  if (lister.uses.empty() || stop.stop_requested()) return 0;
  std::ranges::sort(lister.uses);
  std::uint64_t cut_off = 0;
  std::uint64_t before_cut_off = 0;
  std::uint64_t total = 0;
  for (const auto& [used, size] : lister.uses) {
    if (total >= bytes) break;
    if (std::exchange(cut_off, used) != used) before_cut_off = total;
    total += size;
  }
  StaleRemover remover(cut_off, bytes - before_cut_off);
  walk_tree(content.c_str(), remover);
  return remover.removed;
}

}  // namespace harrier
