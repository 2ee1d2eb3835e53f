#include "executors/linux/sandbox/socket_cover.hpp"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/descriptors.hpp"

namespace harrier::executors {

SocketCover::SocketCover(const Loop& loop, const JobView* view, fs::path path, Fd replacement, UserId owner)
    : view_(*view), path_(std::move(path)), replacement_(std::move(replacement)), changes_(loop, {SIGIO}) {
  struct stat status{};
  if (::fstat(replacement_.get(), &status) != 0 || !S_ISSOCK(status.st_mode) || status.st_uid != owner)
    throw Error("only a socket of the job's user can take the place of {}", path_.string());
  folder_ = open_for_reading(path_.parent_path());
  // Not inotify, the closing of which would add some 10 ms to each job.
  ::fcntl(folder_.get(), F_NOTIFY, DN_CREATE | DN_MULTISHOT);
  cover();
}

void SocketCover::renew() const {
  try {
    cover();
  } catch (const Error& error) {
    // The host may have replaced its socket once more, and then word of that follows.
    log_warning("{} is not covered: {}", path_.string(), error.what());
  }
}

void SocketCover::cover() const {
  const Fd place(::open(path_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  std::error_code missing;
  if (place && fs::is_socket(path_through(place), missing) && !is_covered(place))
    view_.cover(path_through(place), path_through(replacement_));
}

bool SocketCover::is_covered(const Fd& place) const {
  struct stat there{};
  struct stat own{};
  return ::fstat(place.get(), &there) == 0 && ::fstat(replacement_.get(), &own) == 0 && there.st_ino == own.st_ino &&
         there.st_dev == own.st_dev;
}

Task<> SocketCover::keep() {
  for (;;) {
    co_await changes_.wait();
    renew();
  }
}

}  // namespace harrier::executors
