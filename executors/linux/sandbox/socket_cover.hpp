#pragma once

#include "base/os/async_fd.hpp"
#include "executors/linux/sandbox/job_view.hpp"

namespace harrier::executors {

/// Keeps one socket in the place of another. A mount goes with the file that it lies on, so when the host makes its
/// socket anew, as a restart of `docker.socket` does, the mount must be made again. What can fail throws Error.
class SocketCover {
 public:
  /// `replacement` must be a socket of `owner`'s. `view` must outlive it.
  SocketCover(const Loop& loop, const JobView* view, fs::path path, Fd replacement, UserId owner);

  /// It only logs a failure.
  void renew() const;
  /// Until it is cancelled.
  Task<> keep();

 private:
  void cover() const;
  bool is_covered(const Fd& place) const;

  const JobView& view_;
  fs::path path_;
  Fd replacement_;
  /// The signal is caught for longer than the folder sends it.
  Signals changes_;
  Fd folder_;
};

}  // namespace harrier::executors
