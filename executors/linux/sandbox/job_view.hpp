#pragma once

#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "container/private_folder.hpp"

namespace harrier::executors {

/// A job's own view of the host: its mounts and its System V IPC. The calling thread enters the namespaces itself, and
/// so do the threads and processes that it starts. A step therefore costs nothing more. What changes the view throws
/// Error, and always does so outside it.
class JobView {
 public:
  /// What the job writes to a /tmp that is in memory goes below `disk_folder` instead.
  explicit JobView(std::string name, fs::path disk_folder = {})
      : name_(std::move(name)), disk_folder_(std::move(disk_folder)) {}
  JobView(const JobView&) = delete;

  /// Returns what enter_view() needs.
  std::vector<Fd> enter();
  /// Takes the thread back to the host's view.
  void leave();

  /// Every folder that it may come to make on the host.
  std::vector<fs::path> possible_folders() const;
  /// Makes /tmp, /dev/shm and System V IPC the job's own. An entry of those folders that holds one of `needed` stays
  /// shared with the host.
  std::vector<container::PrivateFolder> make_private(const std::vector<fs::path>& needed);
  /// Puts one file, folder or socket in the place of another.
  void cover(const fs::path& path, const fs::path& replacement) const;
  /// Mounts an overlay file system on the folder.
  void overlay(const fs::path& folder, const std::string& options) const;
  /// Undoes either.
  void uncover(const fs::path& folder) const;

 private:
  void require_inside() const;
  fs::path backing_of(const fs::path& folder) const;

  std::string name_;
  fs::path disk_folder_;
  /// Why it is not inside.
  std::string failure_ = "the runner is not root";
  /// The way back.
  std::vector<Fd> host_view_;
  Fd host_ipc_;
};

/// Creates what is missing of an entry of /tmp or /dev/shm, for every user to write to. It follows no link in there.
void create_shared_entry(const fs::path& path);

}  // namespace harrier::executors
