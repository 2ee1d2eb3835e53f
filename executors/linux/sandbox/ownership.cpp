// Root walks a tree that a job has made, so it changes only what it has open and has examined through that descriptor.
#include "executors/linux/sandbox/ownership.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>

namespace harrier::executors {
namespace {

class TreeGiver {
 public:
  TreeGiver(uid_t uid, gid_t gid, const std::vector<std::string>& in_use) : uid_(uid), gid_(gid) {
    for (const std::string& path : in_use) {
      if (struct statx status{}; examine(AT_FDCWD, path.c_str(), status)) in_use_.insert(identity_of(status));
    }
  }

  bool give_entry(int parent, std::uint64_t parents_inode, const char* name, int depth, bool is_in_use) {
    struct statx status{};
    if (!examine(parent, name, status)) return errno == ENOENT;
    if (!S_ISDIR(status.stx_mode) && status.stx_uid == uid_) return true;
    const int entry = ::openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (entry < 0) return errno == ENOENT;
    bool is_given = examine(entry, "", status);
    if (depth == 0) {
      disk_ = {status.stx_dev_major, status.stx_dev_minor};
      top_owner_ = status.stx_uid;
    }
    is_in_use = is_in_use || in_use_.contains(identity_of(status));
    if (is_given && (depth == 0 || !is_mounted(status)) && !(is_in_use && is_of_containers_user(status)))
      is_given = S_ISDIR(status.stx_mode) ? give_folder(entry, status, depth, is_in_use)
                                          : give_file(entry, status, {parents_inode, name});
    ::close(entry);
    return is_given;
  }

 private:
  /// A folder's inode, and an entry of it.
  using Name = std::pair<std::uint64_t, std::string>;

  using Identity = std::tuple<std::uint32_t, std::uint32_t, std::uint64_t>;

  struct LinkedFile {
    std::pair<std::int64_t, std::uint32_t> changed_at;
    std::set<Name> names;
  };

  static bool examine(int parent, const char* name, struct statx& status) {
    return ::statx(parent, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH, STATX_BASIC_STATS, &status) ==
           0;
  }

  static Identity identity_of(const struct statx& status) {
    return {status.stx_dev_major, status.stx_dev_minor, status.stx_ino};
  }

  bool is_of_containers_user(const struct statx& status) const {
    return status.stx_uid != uid_ && status.stx_uid != top_owner_ && (status.stx_uid != 0 || status.stx_gid != 0);
  }

  /// The kernel tells of a bind mount of the same disk from Linux 5.8 on.
  bool is_mounted(const struct statx& status) const {
    return (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 ||
           (S_ISDIR(status.stx_mode) && disk_ != std::pair(status.stx_dev_major, status.stx_dev_minor));
  }

  bool give(int entry) const { return ::fchownat(entry, "", uid_, gid_, AT_EMPTY_PATH) == 0; }

  bool give_file(int file, const struct statx& status, Name name) {
    if (status.stx_nlink <= 1) return give(file);
    // A name that is made, moved or removed changes that time, so none is counted twice.
    LinkedFile& linked = linked_[status.stx_ino];
    const std::pair changed_at(std::int64_t{status.stx_ctime.tv_sec}, status.stx_ctime.tv_nsec);
    if (linked.changed_at != changed_at) linked = {changed_at};
    linked.names.insert(std::move(name));
    if (linked.names.size() < status.stx_nlink) return true;
    linked_.erase(status.stx_ino);
    return give(file);
  }

  bool give_folder(int folder, const struct statx& status, int depth, bool is_in_use) {
    constexpr int deepest = 400;
    bool all_given = status.stx_uid == uid_ || give(folder);
    if ((status.stx_mode & S_IRWXU) != S_IRWXU)
      ::chmod(("/proc/self/fd/" + std::to_string(folder)).c_str(), (status.stx_mode & ALLPERMS) | S_IRWXU);
    const int listing = depth < deepest ? ::openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    DIR* entries = ::fdopendir(listing);
    if (entries == nullptr) return false;
    while (const dirent* entry = ::readdir(entries)) {
      const std::string_view inner = entry->d_name;
      if (inner != "." && inner != "..")
        all_given = give_entry(listing, status.stx_ino, entry->d_name, depth + 1, is_in_use) && all_given;
    }
    ::closedir(entries);
    return all_given;
  }

  uid_t uid_;
  gid_t gid_;
  std::set<Identity> in_use_;
  uid_t top_owner_ = 0;
  std::pair<std::uint32_t, std::uint32_t> disk_;
  /// By inode: files of which not every name has been met yet.
  std::map<std::uint64_t, LinkedFile> linked_;
};

}  // namespace

bool chown_tree(const char* folder, uid_t uid, gid_t gid, const std::vector<std::string>& in_use) {
  return TreeGiver(uid, gid, in_use).give_entry(AT_FDCWD, 0, folder, 0, false);
}

}  // namespace harrier::executors
