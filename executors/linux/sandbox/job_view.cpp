#include "executors/linux/sandbox/job_view.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "base/error.hpp"

namespace harrier::executors {
namespace {

/// By their real paths, since either may be a link.
std::set<fs::path> temporary_folders() {
  std::set<fs::path> folders;
  for (const char* name : {"/tmp", "/dev/shm"}) {
    std::error_code missing;
    if (fs::path folder = fs::canonical(name, missing); !missing) folders.insert(std::move(folder));
  }
  return folders;
}

void bind(const fs::path& source, const fs::path& target) {
  if (::mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) != 0) {
    throw_errno(fmt::format("mount {} on {}", source.string(), target.string()));
  }
}

void make_folder(const fs::path& path, mode_t mode) {
  // It must be new: anyone can put things in /tmp.
  if (::mkdir(path.c_str(), 0700) != 0 || ::chmod(path.c_str(), mode) != 0) throw_errno("create " + path.string());
}

/// As they are spelt, and by way of links.
std::set<fs::path> forms_of(const std::vector<fs::path>& paths) {
  std::set<fs::path> forms;
  std::error_code error;
  for (const fs::path& path : std::set(paths.begin(), paths.end()))
    forms.insert({path.lexically_normal(), fs::weakly_canonical(path, error)});
  return forms;
}

/// The entries of `folder` that the paths lead through.
std::set<fs::path> entries_holding(const fs::path& folder, const std::set<fs::path>& paths) {
  std::set<fs::path> entries;
  std::error_code error;
  for (const fs::path& path : paths) {
    if (!path.is_absolute() || !is_within(path, folder)) continue;
    const fs::path name = *path.lexically_relative(folder).begin();
    if (name != "." && fs::exists(fs::symlink_status(folder / name, error))) entries.insert(folder / name);
  }
  return entries;
}

void share(const fs::path& entry, const fs::path& place) {
  std::error_code error;
  if (fs::is_symlink(entry, error)) {
    fs::copy_symlink(entry, place, error);
    if (error) throw Error("cannot copy the link {}: {}", entry.string(), error.message());
    return;
  }
  if (is_folder(entry)) {
    make_folder(place, 0755);
  } else {
    write_file(place, "");
  }
  bind(entry, place);
}

Fd open_place(const char* path) {
  Fd place(::open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!place) throw_errno(fmt::format("open {}", path));
  return place;
}

}  // namespace

std::vector<fs::path> JobView::possible_folders() const {
  std::vector<fs::path> folders;
  for (const fs::path& folder : temporary_folders()) folders.push_back(folder / name_);
  return folders;
}

void JobView::enter() {
  if (host_mounts_) return;
  Fd mounts = open_for_reading("/proc/thread-self/ns/mnt");
  host_root_ = open_place("/");
  host_directory_ = open_place(".");
  if (::unshare(CLONE_NEWNS) != 0) throw_errno("create a mount namespace");
  host_mounts_ = std::move(mounts);
  // The host's later mounts still arrive; none of the job's leaves.
  if (::mount(nullptr, "/", nullptr, MS_SLAVE | MS_REC, nullptr) == 0) return;
  const int code = errno;
  leave();
  errno = code;
  throw_errno("keep the job's mounts from the host");
}

void JobView::make_private(const std::vector<fs::path>& needed) {
  enter();
  try {
    const std::set<fs::path> forms = forms_of(needed);
    // Real folders of the host lie behind them, so that Docker can mount what a step puts there.
    for (const fs::path& folder : temporary_folders()) {
      const std::set<fs::path> shared = entries_holding(folder, forms);
      const fs::path backing = folder / name_ / "files";
      make_folder(backing.parent_path(), 0700);
      make_folder(backing, 01777);
      for (const fs::path& entry : shared) share(entry, backing / entry.filename());
      bind(backing, folder);
      private_folders_.push_back({folder, backing, {shared.begin(), shared.end()}});
    }
    Fd ipc(::open("/proc/thread-self/ns/ipc", O_RDONLY | O_CLOEXEC));
    // Without that file, the kernel has no System V IPC to keep apart.
    if (ipc && ::unshare(CLONE_NEWIPC) != 0) throw_errno("create an IPC namespace");
    host_ipc_ = std::move(ipc);
  } catch (const Error&) {
    leave();
    throw;
  }
}

void JobView::cover(const fs::path& path, const fs::path& replacement) {
  enter();
  bind(replacement, path);
}

void JobView::overlay(const fs::path& folder, const std::string& options) {
  enter();
  if (::mount("overlay", folder.c_str(), "overlay", MS_NOSUID | MS_NODEV, options.c_str()) != 0)
    throw_errno("mount an overlay file system");
}

void JobView::uncover(const fs::path& folder) const {
  if (host_mounts_ && ::umount2(folder.c_str(), MNT_DETACH) != 0) throw_errno("unmount " + folder.string());
}

void JobView::leave() {
  private_folders_.clear();
  if (const Fd ipc = std::move(host_ipc_); ipc && ::setns(ipc.get(), CLONE_NEWIPC) != 0) {
    throw_errno("leave the job's IPC namespace");
  }
  const Fd mounts = std::move(host_mounts_);
  if (!mounts) return;
  // setns() refuses a thread that shares its root with others, and it undoes a chroot.
  if (::unshare(CLONE_FS) != 0 || ::setns(mounts.get(), CLONE_NEWNS) != 0 || ::fchdir(host_root_.get()) != 0 ||
      ::chroot(".") != 0 || ::fchdir(host_directory_.get()) != 0) {
    throw_errno("leave the job's mount namespace");
  }
}

}  // namespace harrier::executors
