#include "executors/linux/sandbox/pool_mounts.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <deque>

#include "base/error.hpp"
#include "base/os/descriptors.hpp"

namespace harrier::executors {
namespace {

/// In a folder such as /tmp others can add entries, but not replace root's.
bool is_link_of_roots(const struct stat& link, const Fd& folder) {
  struct stat parent{};
  return ::fstat(folder.get(), &parent) == 0 && link.st_uid == 0 && parent.st_uid == 0 &&
         ((parent.st_mode & (S_IWGRP | S_IWOTH)) == 0 || (parent.st_mode & S_ISVTX) != 0);
}

}  // namespace

Fd reach_safely(const fs::path& path, std::optional<fs::file_type> create_as) {
  constexpr int most_links = 40;
  std::deque<fs::path> rest(path.begin(), path.end());
  Fd reached = pin_folder("/");
  for (int links = 0; !rest.empty();) {
    const fs::path part = rest.front().empty() ? "." : rest.front();
    rest.pop_front();
    if (create_as && (!rest.empty() || create_as == fs::file_type::directory)) {
      ::mkdirat(reached.get(), part.c_str(), 0755);
    } else if (create_as) {
      ::mknodat(reached.get(), part.c_str(), S_IFREG | 0644, 0);
    }
    Fd next(::openat(reached.get(), part.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status{};
    if (!next || ::fstat(next.get(), &status) != 0) throw_errno("reach " + path.string());
    if (!S_ISLNK(status.st_mode)) {
      reached = std::move(next);
      continue;
    }
    std::error_code error;
    const fs::path target = fs::read_symlink(path_through(reached) / part, error);
    if (error || ++links > most_links || !is_link_of_roots(status, reached))
      throw Error("{} leads through a link that is not root's alone; name the real path", path.string());
    rest.insert(rest.begin(), target.begin(), target.end());
  }
  return reached;
}

void make_read_only(const Fd& mount, const fs::path& name) {
  // mount_setattr(), which came with Linux 5.12, and is in no header of Ubuntu 22.04's C library.
  constexpr long call = 442;
  constexpr unsigned recursive = 0x8000;
  const struct {
    std::uint64_t set = 1, clear = 0, propagation = 0, user_namespace = 0;
  } read_only;
  if (::syscall(call, mount.get(), "", AT_EMPTY_PATH | recursive, &read_only, sizeof read_only) != 0)
    throw_errno("make " + name.string() + " read-only");
}

}  // namespace harrier::executors
