#include "executors/linux/sandbox/job_view.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <set>

#include "base/error.hpp"
#include "base/text/text.hpp"
#include "executors/sandbox.hpp"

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

/// This thread's mount namespace, its root and its working folder.
std::vector<Fd> current_view() {
  std::vector<Fd> view;
  view.push_back(open_for_reading("/proc/thread-self/ns/mnt"));
  view.push_back(open_place("/"));
  view.push_back(open_place("."));
  return view;
}

bool is_in_memory(const fs::path& folder) {
  struct statfs status{};
  return ::statfs(folder.c_str(), &status) == 0 && (status.f_type == TMPFS_MAGIC || status.f_type == RAMFS_MAGIC);
}

/// Only the name can tell.
bool is_meant_as_file(const fs::path& path) {
  const std::string name = to_lower(path.filename().string());
  return path.has_extension() || contains(name, "lock") || contains(name, "lck");
}

}  // namespace

void enter_view(const std::vector<Fd>& view) {
  // setns() refuses a thread that shares its root with others, and it undoes a chroot.
  if (::unshare(CLONE_FS) != 0 || ::setns(view.at(0).get(), CLONE_NEWNS) != 0 || ::fchdir(view.at(1).get()) != 0 ||
      ::chroot(".") != 0 || ::fchdir(view.at(2).get()) != 0) {
    throw_errno("change to another mount namespace");
  }
}

void create_shared_entry(const fs::path& path) {
  for (const fs::path& folder : temporary_folders()) {
    if (!is_within(path, folder)) continue;
    Fd parent = open_place(folder.c_str());
    const fs::path rest = path.lexically_relative(folder);
    for (auto part = rest.begin(); parent && part != rest.end() && !part->empty(); ++part) {
      if (std::next(part) == rest.end() && is_meant_as_file(*part)) {
        const Fd file(::openat(parent.get(), part->c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
        if (file) ::fchmod(file.get(), 0666);
        break;
      }
      const bool is_new = ::mkdirat(parent.get(), part->c_str(), 0700) == 0;
      parent = Fd(::openat(parent.get(), part->c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
      if (is_new && parent) ::fchmod(parent.get(), 01777);
    }
  }
}

std::vector<Fd> JobView::enter() {
  try {
    std::vector<Fd> host = current_view();
    if (::unshare(CLONE_NEWNS) != 0) throw_errno("create a mount namespace");
    host_view_ = std::move(host);
    // The host's later mounts still arrive; none of the job's leaves.
    if (::mount(nullptr, "/", nullptr, MS_SLAVE | MS_REC, nullptr) != 0)
      throw_errno("keep the job's mounts from the host");
    return current_view();
  } catch (const Error& error) {
    leave();
    failure_ = error.what();
    throw;
  }
}

void JobView::leave() {
  if (const Fd ipc = std::move(host_ipc_); ipc && ::setns(ipc.get(), CLONE_NEWIPC) != 0) {
    throw_errno("leave the job's IPC namespace");
  }
  failure_ = "the job has ended";
  if (!host_view_.empty()) enter_view(std::exchange(host_view_, {}));
}

void JobView::require_inside() const {
  if (host_view_.empty()) throw Error(failure_);
}

std::vector<fs::path> JobView::possible_folders() const {
  std::vector<fs::path> folders;
  for (const fs::path& folder : temporary_folders()) folders.push_back(backing_of(folder));
  return folders;
}

fs::path JobView::backing_of(const fs::path& folder) const {
  // Files in memory count against the job's limit.
  const bool moves = folder.filename() != "shm" && !disk_folder_.empty() && is_in_memory(folder);
  return (moves ? disk_folder_ : folder) / name_;
}

std::vector<container::PrivateFolder> JobView::make_private(const std::vector<fs::path>& needed) {
  require_inside();
  std::vector<container::PrivateFolder> made;
  try {
    const std::set<fs::path> forms = forms_of(needed);
    // Real folders of the host lie behind them, so that Docker can mount what a step puts there.
    for (const fs::path& folder : temporary_folders()) {
      const std::set<fs::path> shared = entries_holding(folder, forms);
      const fs::path backing = backing_of(folder) / "files";
      make_folder(backing.parent_path(), 0700);
      make_folder(backing, 01777);
      for (const fs::path& entry : shared) share(entry, backing / entry.filename());
      bind(backing, folder);
      made.push_back({folder, backing, {shared.begin(), shared.end()}});
    }
    Fd ipc(::open("/proc/thread-self/ns/ipc", O_RDONLY | O_CLOEXEC));
    // Without that file, the kernel has no System V IPC to keep apart.
    if (ipc && ::unshare(CLONE_NEWIPC) != 0) throw_errno("create an IPC namespace");
    host_ipc_ = std::move(ipc);
  } catch (const Error&) {
    for (const container::PrivateFolder& folder : made) uncover(folder.path);
    throw;
  }
  return made;
}

void JobView::cover(const fs::path& path, const fs::path& replacement) const {
  require_inside();
  bind(replacement, path);
}

void JobView::overlay(const fs::path& folder, const std::string& options) const {
  require_inside();
  if (::mount("overlay", folder.c_str(), "overlay", MS_NOSUID | MS_NODEV, options.c_str()) != 0)
    throw_errno("mount an overlay file system");
}

void JobView::uncover(const fs::path& folder) const {
  if (!host_view_.empty() && ::umount2(folder.c_str(), MNT_DETACH) != 0) throw_errno("unmount " + folder.string());
}

}  // namespace harrier::executors
