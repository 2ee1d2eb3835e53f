#include "base/os/linux/tree_walk.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <vector>

namespace harrier {
namespace {

/// Folders below this depth are closed while a subfolder is walked.
constexpr std::size_t most_open_folders = 16;

class TreeWalk {
 public:
  explicit TreeWalk(TreeVisitor* visitor) : visitor_(*visitor) {}
  TreeWalk(const TreeWalk&) = delete;
  ~TreeWalk() {
    for (const Level& level : levels_) {
      if (level.descriptor >= 0) ::close(level.descriptor);
    }
  }

  int run(const char* top) {
    visit(AT_FDCWD, top);
    while (!levels_.empty() && !visitor_.is_stopped()) {
      Level& level = levels_.back();
      if (level.next == level.entries.size()) {
        if (!ascend()) break;
        continue;
      }
      const std::string name = &level.entries[level.next];
      level.next += name.size() + 1;
      visit(level.descriptor, name.c_str());
    }
    return failure_;
  }

 private:
  struct Level {
    int descriptor;
    struct statx status;
    std::string name;
    /// Each name ends in a NUL.
    std::string entries;
    std::size_t next = 0;
    /// It holds a mount, or is only the way to its entries.
    bool stays = false;
  };

  void note(bool succeeded) {
    if (!succeeded && failure_ == 0 && errno != ENOENT && errno != ENOTDIR) failure_ = errno;
  }

  bool is_mount(const struct statx& status) const {
    if ((status.stx_attributes_mask & STATX_ATTR_MOUNT_ROOT) != 0)
      return (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
    // Before Linux 5.8, only another disk shows.
    return !levels_.empty() && S_ISDIR(status.stx_mode) &&
           (status.stx_dev_major != levels_.back().status.stx_dev_major ||
            status.stx_dev_minor != levels_.back().status.stx_dev_minor);
  }

  void pass_over() {
    if (!levels_.empty()) levels_.back().stays = true;
  }

  void visit(int parent, const char* name) {
    TreeEntry entry{parent, levels_.empty() ? 0 : levels_.back().status.stx_ino, name, {}};
    if (!examine_entry(parent, name, entry.status)) return note(false);
    if (visitor_.passes_over(entry.status, levels_.size())) return pass_over();
    if (!S_ISDIR(entry.status.stx_mode)) return is_mount(entry.status) ? pass_over() : note(visitor_.visit_file(entry));
    const bool is_content = std::string_view(name).ends_with("/.");
    if (!is_content && is_mount(entry.status)) return pass_over();
    const int place = ::openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (place < 0) return note(false);
    Level level{.descriptor = place, .status = {}, .name = name, .entries = {}, .stays = is_content};
    if (!examine_entry(place, "", level.status) || (!is_content && is_mount(level.status))) {
      ::close(place);
      return pass_over();
    }
    note(visitor_.enter_folder(place, level.status));
    note(list(place, level.entries));
    if (levels_.size() > most_open_folders) {
      ::close(levels_.back().descriptor);
      levels_.back().descriptor = -1;
    }
    levels_.push_back(std::move(level));
  }

  static bool list(int folder, std::string& names) {
    const int listing = ::openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (listing < 0) return false;
    DIR* entries = ::fdopendir(listing);
    if (entries == nullptr) {
      ::close(listing);
      return false;
    }
    while (const dirent* entry = ::readdir(entries)) {
      if (const std::string_view name = entry->d_name; name != "." && name != "..") names.append(name).push_back('\0');
    }
    ::closedir(entries);
    return true;
  }

  /// False if the way back is lost, since the folder has been moved.
  bool ascend() {
    const Level left = std::move(levels_.back());
    levels_.pop_back();
    bool is_back = true;
    if (!levels_.empty() && levels_.back().descriptor < 0) {
      levels_.back().descriptor = ::openat(left.descriptor, "..", O_PATH | O_CLOEXEC);
      struct statx found{};
      is_back = examine_entry(levels_.back().descriptor, "", found) && is_same_entry(found, levels_.back().status);
    }
    ::close(left.descriptor);
    if (!is_back) {
      failure_ = failure_ != 0 ? failure_ : ESTALE;
    } else if (left.stays) {
      pass_over();
    } else {
      note(visitor_.leave_folder(levels_.empty() ? AT_FDCWD : levels_.back().descriptor, left.name.c_str()));
    }
    return is_back;
  }

  TreeVisitor& visitor_;
  std::vector<Level> levels_;
  int failure_ = 0;
};

}  // namespace

int walk_tree(const char* top, TreeVisitor& visitor) {
  // The kernel would take a closing slash as a wish to follow a link.
  std::string path = top;
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path.empty() ? 0 : TreeWalk(&visitor).run(path.c_str());
}

bool examine_entry(int parent, const char* name, struct statx& status) {
  return ::statx(parent, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH, STATX_BASIC_STATS, &status) == 0;
}

bool is_same_entry(const struct statx& left, const struct statx& right) {
  return left.stx_ino == right.stx_ino && left.stx_dev_major == right.stx_dev_major &&
         left.stx_dev_minor == right.stx_dev_minor;
}

void open_to_owner(int descriptor, const struct statx& status) {
  if ((status.stx_mode & S_IRWXU) != S_IRWXU)
    ::chmod(("/proc/self/fd/" + std::to_string(descriptor)).c_str(), (status.stx_mode & ALLPERMS) | S_IRWXU);
}

}  // namespace harrier
