#include "devices/leases/lock_files.hpp"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "base/os/async_fd.hpp"

namespace harrier::devices {
namespace {

Fd open_with(const fs::path& file, int flags) {
  return Fd(::open(file.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666));
}

// This kind of lock can be tested without taking it.
bool set_lock(const Fd& entry, short type) {
  flock lock{.l_type = type, .l_whence = SEEK_SET};
  return ::fcntl(entry.get(), F_OFD_SETLK, &lock) == 0;
}

class Inotify final : public FolderWatch {
 public:
  Inotify(const Loop& loop, Fd events) : events_(loop, std::move(events)) {}

  Task<bool> wait_for(Duration limit) override {
    const bool has_changed = co_await with_timeout(events_.readable(), limit);
    std::array<char, 4096> ignored{};
    while (events_.try_read(ignored).value_or(0) != 0) {
    }
    co_return has_changed;
  }

 private:
  AsyncFd events_;
};

}  // namespace

// Every user's Harrier must be able to lock there.
fs::path choose_lock_folder(const HostSettings& settings) {
  std::vector<fs::path> choices{settings.lock_folder};
  if (settings.lock_folder.empty())
    choices = {settings.root / "run/lock/harrier", "/run/lock/harrier", "/tmp/harrier-locks"};
  for (const fs::path& folder : choices) {
    try {
      make_directories(folder, 01777);
      if (::access(folder.c_str(), W_OK) == 0) return folder;
    } catch (const Error&) {
      continue;
    }
  }
  throw Error("cannot keep device locks in {}; name another folder in discovery.lock_folder", choices.back().string());
}

Fd open_entry(const fs::path& file) {
  return open_with(file, O_RDONLY);
}

Fd open_or_create_entry(const fs::path& file) {
  // In a folder that all can write to, Linux refuses O_CREAT for another user's file.
  Fd entry = open_with(file, O_RDWR | O_CREAT | O_EXCL);
  if (entry) ::fchmod(entry.get(), 0666);
  if (!entry) entry = open_with(file, O_RDWR);
  if (!entry) throw_errno("open " + file.string());
  return entry;
}

bool lock_entry(const Fd& entry) {
  return set_lock(entry, F_WRLCK);
}

void unlock_entry(const Fd& entry) {
  set_lock(entry, F_UNLCK);
}

bool is_locked(const Fd& entry) {
  flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return entry && ::fcntl(entry.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

std::string content_of(const Fd& entry) {
  struct stat status{};
  const bool is_plain = entry && ::fstat(entry.get(), &status) == 0 && S_ISREG(status.st_mode);
  return is_plain ? read_at(entry.get(), 0, std::min<std::size_t>(status.st_size, longest_entry)) : "";
}

void cut_entry(const Fd& entry, std::size_t size) {
  if (::ftruncate(entry.get(), static_cast<off_t>(size)) != 0) throw_errno("write a device's lock");
}

std::unique_ptr<FolderWatch> watch_folders(const Loop& loop, const std::vector<fs::path>& folders) {
  Fd events(::inotify_init1(IN_CLOEXEC));
  if (!events) throw_errno("watch the device locks (see fs.inotify.max_user_instances)");
  for (const fs::path& folder : folders) {
    if (::inotify_add_watch(events.get(), folder.c_str(), IN_CLOSE_WRITE | IN_MODIFY | IN_MOVED_TO | IN_DELETE) < 0)
      throw_errno("watch " + folder.string());
  }
  return std::make_unique<Inotify>(loop, std::move(events));
}

}  // namespace harrier::devices
