#include "executors/linux/sandbox/ownership.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>

namespace harrier::executors {
namespace {

struct NewOwner {
  uid_t uid;
  gid_t gid;
  dev_t disk;
};

bool give_entry(int parent, const char* name, const NewOwner& owner, int depth) {
  constexpr int deepest = 512;
  struct stat status{};
  if (::fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0) return errno == ENOENT;
  if (status.st_dev != owner.disk && S_ISDIR(status.st_mode)) return true;
  if (!S_ISDIR(status.st_mode)) {
    return status.st_uid == owner.uid || status.st_nlink > 1 ||
           ::fchownat(parent, name, owner.uid, owner.gid, AT_SYMLINK_NOFOLLOW) == 0;
  }
  const int folder = depth < deepest ? ::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
  DIR* entries = ::fdopendir(folder);
  if (entries == nullptr) return false;
  bool all_given = status.st_uid == owner.uid || ::fchown(folder, owner.uid, owner.gid) == 0;
  while (const dirent* entry = ::readdir(entries)) {
    const std::string_view inner = entry->d_name;
    if (inner != "." && inner != "..") all_given = give_entry(folder, entry->d_name, owner, depth + 1) && all_given;
  }
  ::closedir(entries);
  return all_given;
}

}  // namespace

bool chown_tree(const char* folder, uid_t uid, gid_t gid) {
  struct stat top{};
  return ::lstat(folder, &top) != 0 || give_entry(AT_FDCWD, folder, {uid, gid, top.st_dev}, 0);
}

}  // namespace harrier::executors
