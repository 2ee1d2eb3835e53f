#include "daemon/resources/disk_floor.hpp"

#include <fmt/format.h>

#include "base/os/disks.hpp"
#include "base/text/text.hpp"

namespace harrier::daemon {

std::string find_shortage(const fs::path& path, std::uint64_t min_free) {
  constexpr std::uint64_t fewest_inodes = 1000;
  const DiskState disk = examine_disk(path).value_or(DiskState());
  if (disk.free_bytes < min_free)
    return fmt::format("the disk of {} has less than {} free (disk.min_free); make room there", path.string(),
                       format_size(min_free));
  if (min_free != 0 && disk.free_inodes < fewest_inodes)
    return fmt::format("the disk of {} has fewer than {} free inodes; remove files there", path.string(),
                       fewest_inodes);
  return {};
}

}  // namespace harrier::daemon
