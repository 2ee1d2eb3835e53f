#pragma once

#include <limits>
#include <stop_token>

#include "base/os/files.hpp"

namespace harrier {

struct DiskState {
  /// What ordinary users may still take. A disk that does not count them has no end of either.
  std::uint64_t free_bytes = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t free_inodes = std::numeric_limits<std::uint64_t>::max();
  bool is_read_only = false;
  bool runs_programs = true;
};

/// Of the disk that holds `path`, or would hold it. Nothing if that cannot be told.
std::optional<DiskState> examine_disk(const fs::path& path);
/// Whether something is mounted on the folder or below it.
bool holds_a_mount(const fs::path& folder);
/// Removes the files of a tree that were read or written longest ago, with the folders that this empties, until
/// `bytes` are free. Returns how many files that was. Like remove_tree(), it follows no link and enters no mount.
std::size_t remove_stalest_files(const fs::path& folder, std::uint64_t bytes, const std::stop_token& stop);
/// The file keeps its size, and reads as zeros there. A disk that cannot do that keeps the bytes.
void free_part_of_file(int fd, std::uint64_t offset, std::uint64_t size);

}  // namespace harrier
