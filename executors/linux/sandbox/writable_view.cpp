#include "executors/linux/sandbox/writable_view.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <functional>

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "executors/linux/sandbox/job_view.hpp"

namespace harrier::executors {
namespace {

void for_each_entry(const fs::path& folder, const std::stop_token& stop,
                    const std::function<void(const fs::path&, const struct stat&)>& visit) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (stop.stop_requested()) throw Error("the job was cancelled");
    if (struct stat status{}; ::lstat(entry->path().c_str(), &status) == 0) visit(entry->path(), status);
  }
  if (error) throw Error("cannot read {}: {}", folder.string(), error.message());
}

std::string digest_of_tree(const fs::path& folder, const std::stop_token& stop) {
  Sha256 digest;
  for_each_entry(folder, stop, [&digest](const fs::path& path, const struct stat& status) {
    digest.update(fmt::format("{} {} {} {}.{}\n", path.native(), status.st_mode, status.st_size, status.st_ctim.tv_sec,
                              status.st_ctim.tv_nsec));
  });
  return hex_encode(digest.finish()).substr(0, 32);
}

std::string as_option(const fs::path& path) {
  return replace_all(replace_all(replace_all(path.native(), "\\", "\\\\"), ",", "\\,"), ":", "\\:");
}

std::string overlay_options(const std::string& lower, const fs::path& scratch) {
  make_directories(scratch / "work");
  make_directories(scratch / "files");
  fs::permissions(scratch / "files", fs::perms::all);
  return fmt::format("lowerdir={},upperdir={},workdir={},metacopy=on,redirect_dir=on,index=off", lower,
                     as_option(scratch / "files"), as_option(scratch / "work"));
}

/// No descriptor if LOCK_NB is asked for and another holds it.
Fd lock_folder(const fs::path& folder, int kind) {
  Fd lock = open_for_reading(folder);
  return ::flock(lock.get(), kind) == 0 ? std::move(lock) : Fd();
}

void make_layer(const fs::path& folder, const fs::path& layer, const std::stop_token& stop) {
  const fs::path draft = layer.parent_path() / "draft";
  remove_tree(draft);
  make_directories(draft / "view");
  JobView view("");
  view.enter();
  view.overlay(draft / "view", overlay_options(as_option(folder), draft));
  for_each_entry(draft / "view", stop, [](const fs::path& path, const struct stat& status) {
    const mode_t mode = (status.st_mode & 0777) | (status.st_mode & 0444) >> 1;
    const bool is_plain = S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);
    if (is_plain && mode != (status.st_mode & 07777) &&
        ::fchmodat(AT_FDCWD, path.c_str(), mode, AT_SYMLINK_NOFOLLOW) != 0)
      throw_errno("change the mode of " + path.string());
  });
  view.uncover(draft / "view");
  fs::rename(draft / "files", layer);
  remove_tree(draft);
}

}  // namespace

WritableView::WritableView(fs::path folder, const fs::path& layers_folder, const std::stop_token& stop)
    : folder_(std::move(folder)), layer_(layers_folder / digest_of_tree(folder_, stop)) {
  make_directories(layers_folder, 0700);
  const Fd turn = lock_folder(layers_folder, LOCK_EX);
  if (!is_folder(layer_)) {
    for (const fs::path& old : list_folder(layers_folder)) {
      if (lock_folder(old, LOCK_EX | LOCK_NB)) remove_tree(old);
    }
    make_layer(folder_, layer_, stop);
  }
  layer_lock_ = lock_folder(layer_, LOCK_SH);
}

std::string WritableView::mount_options(const fs::path& scratch) const {
  return overlay_options(as_option(layer_) + ':' + as_option(folder_), scratch);
}

}  // namespace harrier::executors
