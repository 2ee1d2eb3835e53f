#include "base/os/disks.hpp"

#include <algorithm>

#include "base/os/windows/tree_walk.hpp"

// This needs windows.h before it.
#include <winioctl.h>

namespace harrier {
namespace {

constexpr ACCESS_MASK removing = DELETE | FILE_WRITE_ATTRIBUTES;

DWORD remove_entry(const TreeEntry& entry) {
  // The name goes at once, though the file is read-only or open elsewhere.
  constexpr DWORD as_posix = 0x13;
  DWORD flags = as_posix;
  if (::SetFileInformationByHandle(entry.handle, FileDispositionInfoEx, &flags, sizeof flags)) return ERROR_SUCCESS;
  // Only NTFS can do that.
  FILE_BASIC_INFO writable{.FileAttributes = FILE_ATTRIBUTE_NORMAL};
  if ((entry.facts.dwFileAttributes & FILE_ATTRIBUTE_READONLY) != 0)
    ::SetFileInformationByHandle(entry.handle, FileBasicInfo, &writable, sizeof writable);
  FILE_DISPOSITION_INFO removed{TRUE};
  return ::SetFileInformationByHandle(entry.handle, FileDispositionInfo, &removed, sizeof removed) ? ERROR_SUCCESS
                                                                                                   : ::GetLastError();
}

std::uint64_t last_use_of(const TreeEntry& entry) {
  const auto count = [](FILETIME time) { return std::uint64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime; };
  return std::max(count(entry.facts.ftLastAccessTime), count(entry.facts.ftLastWriteTime));
}

/// In whole clusters.
std::uint64_t bytes_on_disk(const TreeEntry& entry) {
  constexpr std::uint64_t cluster = 4096;
  return (entry.size() + cluster - 1) / cluster * cluster;
}

}  // namespace

void remove_tree(const fs::path& path) {
  remove_tree_until_stopped(path, {});
}

void remove_tree_until_stopped(const fs::path& path, const std::stop_token& stop) {
  const auto remove = [keeps_top = path.filename() == "."](const TreeEntry& entry) {
    return keeps_top && entry.depth == 0 ? ERROR_SUCCESS : remove_entry(entry);
  };
  if (const DWORD error = walk_tree(path, {removing, remove, stop})) throw_win32("remove " + path.string(), error);
}

std::uint64_t disk_usage(const fs::path& path, const std::stop_token& stop) {
  std::uint64_t bytes = 0;
  const auto count = [&bytes](const TreeEntry& entry) {
    bytes += bytes_on_disk(entry);
    return ERROR_SUCCESS;
  };
  walk_tree(path, {0, count, stop});
  return bytes;
}

std::size_t remove_stalest_files(const fs::path& folder, std::uint64_t bytes, const std::stop_token& stop) {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> uses;
  const auto list = [&uses](const TreeEntry& entry) {
    if (!entry.is_folder()) uses.emplace_back(last_use_of(entry), bytes_on_disk(entry));
    return ERROR_SUCCESS;
  };
  walk_tree(folder, {0, list, stop});
  std::ranges::sort(uses);
  std::uint64_t cut_off = 0;
  std::uint64_t freed = 0;
  for (auto use = uses.begin(); use != uses.end() && freed < bytes; freed += use++->second) cut_off = use->first;
  std::size_t removed = 0;
  const auto remove = [&](const TreeEntry& entry) {
    // A folder goes only if it is empty by now.
    if (entry.depth != 0 && (entry.is_folder() || last_use_of(entry) <= cut_off) &&
        remove_entry(entry) == ERROR_SUCCESS)
      removed += entry.is_folder() ? 0 : 1;
    return ERROR_SUCCESS;
  };
  walk_tree(folder, {removing, remove, stop});
  return removed;
}

void free_part_of_file(int fd, std::uint64_t offset, std::uint64_t size) {
  FILE_ZERO_DATA_INFORMATION part{};
  part.FileOffset.QuadPart = static_cast<LONGLONG>(offset);
  part.BeyondFinalZero.QuadPart = static_cast<LONGLONG>(offset + size);
  DWORD ignored = 0;
  if (::DeviceIoControl(handle_of(fd), FSCTL_SET_SPARSE, nullptr, 0, nullptr, 0, &ignored, nullptr))
    ::DeviceIoControl(handle_of(fd), FSCTL_SET_ZERO_DATA, &part, sizeof part, nullptr, 0, &ignored, nullptr);
}

// A disk is mounted through a junction, which is removed like any other.
bool holds_a_mount(const fs::path&) {
  return false;
}

std::optional<DiskState> examine_disk(const fs::path& path) {
  ULARGE_INTEGER available{};
  for (fs::path place = fs::absolute(path);
       !::GetDiskFreeSpaceExW(native_path(place / "").c_str(), &available, nullptr, nullptr);
       place = place.parent_path()) {
    if (!place.has_relative_path()) return std::nullopt;
  }
  return DiskState{.free_bytes = available.QuadPart};
}

std::optional<std::uint64_t> free_space(const fs::path& path) {
  const std::optional<DiskState> disk = examine_disk(path);
  return disk ? std::optional(disk->free_bytes) : std::nullopt;
}

}  // namespace harrier
