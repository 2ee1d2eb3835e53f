#include "daemon/resources/disk_floor.hpp"

#include <fmt/format.h>

#include "base/os/disks.hpp"
#include "base/text/json.hpp"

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

std::string find_shortage(const std::vector<fs::path>& folders, std::uint64_t min_free) {
  for (const fs::path& folder : folders) {
    std::string shortage = is_folder(folder) ? find_shortage(folder, min_free) : "";
    if (!shortage.empty()) return shortage;
  }
  return {};
}

Task<std::vector<fs::path>> find_data_folders(container::Engine* engine) {
  const Json info = co_await engine->get("/info");
  std::vector<fs::path> folders{json_string(info, "DockerRootDir")};
  // The engine does not say where containerd keeps the images, so this is the usual place.
  if (contains(dump_json(json_member(info, "DriverStatus")), "io.containerd.snapshotter"))
    folders.emplace_back("/var/lib/containerd");
  co_return folders;
}

}  // namespace harrier::daemon
