#pragma once

#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "container/private_folder.hpp"

namespace harrier::executors {

/// A job's own view of the host: its mounts and its System V IPC. The calling thread enters the namespaces itself, and
/// so do the threads and processes that it starts. A step therefore costs nothing more, and a path that a step names
/// means the same to the worker. What changes the view throws Error.
class JobView {
 public:
  explicit JobView(std::string name) : name_(std::move(name)) {}
  JobView(const JobView&) = delete;

  /// Every folder that it may come to make on the host.
  std::vector<fs::path> possible_folders() const;
  /// Makes /tmp, /dev/shm and System V IPC the job's own. An entry of those folders that holds one of `needed` stays
  /// shared with the host.
  void make_private(const std::vector<fs::path>& needed);
  /// Puts one file or socket in the place of another.
  void cover(const fs::path& path, const fs::path& replacement);
  /// Mounts an overlay file system on the folder.
  void overlay(const fs::path& folder, const std::string& options);
  /// Undoes that.
  void uncover(const fs::path& folder) const;
  /// Takes the thread back to the host's view.
  void leave();

  const std::vector<container::PrivateFolder>& private_folders() const { return private_folders_; }

 private:
  void enter();

  std::string name_;
  std::vector<container::PrivateFolder> private_folders_;
  /// The way back.
  Fd host_mounts_;
  Fd host_ipc_;
  Fd host_root_;
  Fd host_directory_;
};

}  // namespace harrier::executors
