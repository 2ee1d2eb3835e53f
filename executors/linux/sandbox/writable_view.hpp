#pragma once

#include <stop_token>
#include <string>

#include "base/os/files.hpp"

namespace harrier::executors {

/// Lets a job write anywhere in a folder of the operator's, which never changes.
///
/// An overlay alone would not do: its files keep their owner and mode. To change those for each job would take seconds.
/// So a middle layer, which holds no data, makes writable whatever is readable, as on GitHub's own machines. All jobs
/// share it. It is named by a digest of every entry's size and times, since it must be made anew whenever the folder
/// changes: it would give a file that has grown its old length. A job holds a lock on its layer, and one that has no
/// lock is removed when the next is made. All of this needs root's file access, and throws Error.
class WritableView {
 public:
  /// It may take long, and changes the calling thread's mounts: call it from run_blocking().
  WritableView(fs::path folder, const fs::path& layers_folder, const std::stop_token& stop);

  /// For mounting an overlay whose changes go to `scratch`, which this creates. Each mount needs its own.
  std::string mount_options(const fs::path& scratch) const;

 private:
  fs::path folder_;
  fs::path layer_;
  Fd layer_lock_;
};

}  // namespace harrier::executors
