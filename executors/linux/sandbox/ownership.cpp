// Root walks a tree that a job has made, so it changes only what it has open and has examined through that descriptor.
#include "executors/linux/sandbox/ownership.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "base/os/linux/tree_walk.hpp"

namespace harrier::executors {
namespace {

class TreeGiver final : public TreeVisitor {
 public:
  TreeGiver(uid_t uid, gid_t gid, const std::vector<std::string>& in_use) : uid_(uid), gid_(gid) {
    for (const std::string& path : in_use) {
      if (struct statx status{}; examine_entry(AT_FDCWD, path.c_str(), status)) in_use_.insert(identity_of(status));
    }
  }

  bool passes_over(const struct statx& status, std::size_t depth) override {
    if (depth == 0) top_owner_ = status.stx_uid;
    if (depth_in_use_ && depth <= *depth_in_use_) depth_in_use_.reset();
    if (!depth_in_use_ && in_use_.contains(identity_of(status))) depth_in_use_ = depth;
    return depth_in_use_ && is_of_containers_user(status);
  }

  bool visit_file(const TreeEntry& file) override {
    if (file.status.stx_uid == uid_) return true;
    const int descriptor = ::openat(file.parent, file.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0) return false;
    struct statx status{};
    const bool is_given = !examine_entry(descriptor, "", status) || !is_same_entry(status, file.status) ||
                          give_file(descriptor, status, {file.parents_inode, file.name});
    ::close(descriptor);
    return is_given;
  }

  bool enter_folder(int descriptor, const struct statx& status) override {
    open_to_owner(descriptor, status);
    return status.stx_uid == uid_ || give(descriptor);
  }

 private:
  /// A folder's inode, and an entry of it.
  using Name = std::pair<std::uint64_t, std::string>;

  using Identity = std::tuple<std::uint32_t, std::uint32_t, std::uint64_t>;

  struct LinkedFile {
    std::pair<std::int64_t, std::uint32_t> changed_at;
    std::set<Name> names;
  };

  static Identity identity_of(const struct statx& status) {
    return {status.stx_dev_major, status.stx_dev_minor, status.stx_ino};
  }

  bool is_of_containers_user(const struct statx& status) const {
    return status.stx_uid != uid_ && status.stx_uid != top_owner_ && (status.stx_uid != 0 || status.stx_gid != 0);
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

  uid_t uid_;
  gid_t gid_;
  std::set<Identity> in_use_;
  /// Of the folder in use that the walk is in.
  std::optional<std::size_t> depth_in_use_;
  uid_t top_owner_ = 0;
  /// By inode: files of which not every name has been met yet.
  std::map<std::uint64_t, LinkedFile> linked_;
};

}  // namespace

bool chown_tree(const char* folder, uid_t uid, gid_t gid, const std::vector<std::string>& in_use) {
  TreeGiver giver(uid, gid, in_use);
  return walk_tree(folder, giver) == 0;
}

}  // namespace harrier::executors
