#include "base/os/disks.hpp"

#include <fcntl.h>
#include <mntent.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <memory>

#include "base/error.hpp"
#include "base/os/linux/tree_walk.hpp"

namespace harrier {
namespace {

class TreeRemover final : public TreeVisitor {
 public:
  explicit TreeRemover(std::stop_token stop) : stop_(std::move(stop)) {}

  bool visit_file(const TreeEntry& file) override { return ::unlinkat(file.parent, file.name, 0) == 0; }
  bool enter_folder(int descriptor, const struct statx& status) override {
    open_to_owner(descriptor, status);
    return true;
  }
  bool leave_folder(int parent, const char* name) override { return ::unlinkat(parent, name, AT_REMOVEDIR) == 0; }
  bool is_stopped() const override { return stop_.stop_requested(); }

 private:
  std::stop_token stop_;
};

class TreeMeasurer final : public TreeVisitor {
 public:
  explicit TreeMeasurer(std::stop_token stop) : stop_(std::move(stop)) {}

  bool visit_file(const TreeEntry& file) override { return count(file.status); }
  bool enter_folder(int, const struct statx& status) override { return count(status); }
  bool is_stopped() const override { return stop_.stop_requested(); }

  std::uint64_t bytes = 0;

 private:
  bool count(const struct statx& status) {
    constexpr std::uint64_t block_size = 512;
    bytes += status.stx_blocks * block_size;
    return true;
  }

  std::stop_token stop_;
};

}  // namespace

void remove_tree(const fs::path& path) {
  remove_tree_until_stopped(path, {});
}

void remove_tree_until_stopped(const fs::path& path, const std::stop_token& stop) {
  TreeRemover remover(stop);
  errno = walk_tree(path.c_str(), remover);
  if (errno != 0) throw_errno("remove " + path.string());
}

std::uint64_t disk_usage(const fs::path& path, const std::stop_token& stop) {
  TreeMeasurer measurer(stop);
  walk_tree(path.c_str(), measurer);
  return measurer.bytes;
}

void free_part_of_file(int fd, std::uint64_t offset, std::uint64_t size) {
  ::fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset), static_cast<off_t>(size));
}

bool holds_a_mount(const fs::path& folder) {
  std::error_code missing;
  const fs::path real = fs::canonical(folder, missing);
  const std::unique_ptr<FILE, int (*)(FILE*)> table(::setmntent("/proc/self/mounts", "re"), ::endmntent);
  std::array<char, 16 << 10> line{};
  for (mntent mount{}; !missing && table && ::getmntent_r(table.get(), &mount, line.data(), line.size()) != nullptr;) {
    if (is_within(mount.mnt_dir, real)) return true;
  }
  return false;
}

std::optional<DiskState> examine_disk(const fs::path& path) {
  struct statvfs disk{};
  for (fs::path place = path; ::statvfs(place.c_str(), &disk) != 0; place = place.parent_path()) {
    if (errno != ENOENT || !place.has_relative_path()) return std::nullopt;
  }
  DiskState state{.is_read_only = (disk.f_flag & ST_RDONLY) != 0, .runs_programs = (disk.f_flag & ST_NOEXEC) == 0};
  if (disk.f_blocks != 0) state.free_bytes = std::uint64_t{disk.f_bavail} * disk.f_frsize;
  if (disk.f_files != 0) state.free_inodes = disk.f_favail;
  return state;
}

}  // namespace harrier
