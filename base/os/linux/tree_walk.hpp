#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>

// The one way through a tree that a job may have made, to measure it, give it back or remove it. It follows no link,
// and enters no mount, not even a bind mount of the same disk, and not even at the top. Only a path that ends in `/.`
// leads through its last link or mount. Each step is relative to a folder that is open and has been examined through
// its descriptor, so a process that renames things meanwhile cannot lead it elsewhere. Depth costs neither stack nor
// descriptors. The step helper links this too, so it needs none of Harrier's libraries.
namespace harrier {

struct TreeEntry {
  int parent;
  std::uint64_t parents_inode;
  const char* name;
  struct statx status;
};

/// A call that returns false has failed, with errno set. The walk goes on.
class TreeVisitor {
 public:
  virtual ~TreeVisitor() = default;

  /// First, for each entry. What it passes over is left as a mount is.
  virtual bool passes_over(const struct statx& /*status*/, std::size_t /*depth*/) { return false; }
  /// All that is no folder.
  virtual bool visit_file(const TreeEntry& file) = 0;
  /// Before it is listed. `descriptor` is one of O_PATH.
  virtual bool enter_folder(int descriptor, const struct statx& status) = 0;
  /// After its entries, unless a mount lies below it.
  virtual bool leave_folder(int /*parent*/, const char* /*name*/) { return true; }
  virtual bool is_stopped() const { return false; }
};

/// Returns the errno of the first failure, or 0. What is missing, or goes meanwhile, is none.
int walk_tree(const char* top, TreeVisitor& visitor);

/// An empty name stands for `parent` itself.
bool examine_entry(int parent, const char* name, struct statx& status);
bool is_same_entry(const struct statx& left, const struct statx& right);
/// Go's module cache and Bazel's output are read-only, which stops even their owner from emptying them.
void open_to_owner(int descriptor, const struct statx& status);

}  // namespace harrier
