#include "base/os/ids.hpp"

#include <sys/stat.h>

#include <type_traits>

namespace harrier {

static_assert(std::is_same_v<UserId, uid_t> && std::is_same_v<GroupId, gid_t>);
static_assert(std::is_same_v<ProcessId, pid_t> && std::is_same_v<FileMode, mode_t>);

std::optional<FileOwner> owner_of(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileOwner{status.st_uid, status.st_gid};
}

}  // namespace harrier
