#pragma once

#include <string_view>

#include "base/os/files.hpp"
#include "link/worker_link.hpp"

namespace harrier::worker {

/// A runner's work folder, laid out as the official runner's is.
struct JobFolders {
  /// `repository` is OWNER/NAME. Throws Error if it could not name a folder.
  JobFolders(fs::path work_folder, std::string_view repository, const link::ImportedSetup& imported = {});

  /// Empties what belongs to one job, and creates what is missing. `clean` is the job message's `workspace.clean`.
  void prepare(std::string_view clean) const;
  /// Before that, for a job user with no home of its own: creates `home`, and empties it if another owner had it last.
  void prepare_home() const;
  /// Brings back the folders that a step has removed, or has put something else in the place of.
  void mend() const;
  /// Empties what belongs to one job.
  void clean_up() const;

  fs::path work;
  /// Whether `work` was an official runner's. Other users may be able to enter that, as a web server does that serves
  /// a workspace. So `temp` then lies one level down, in a folder that is closed to them.
  bool is_imported;
  /// Out of other users' reach: `work`, or that folder.
  fs::path closed;
  fs::path temp;
  fs::path actions;
  fs::path tools;
  /// `runner.tool_cache`: `tools`, unless an official runner had it elsewhere.
  fs::path tool_cache;
  fs::path home;
  /// What Harrier gives the job, and a step that empties `temp` must not take away.
  fs::path support;
  fs::path container_home;
  fs::path command_files;
  fs::path event_file;
  /// `runner.workspace` and `github.workspace`.
  fs::path repository_folder;
  fs::path workspace;
  std::string owner;
};

/// Removes it, or else moves it to where the daemon clears up, so that no job meets it again.
void clear_away(const fs::path& path, const fs::path& work_folder);
/// Makes a folder in a job's work folder, in place of whatever else is there. A link to a folder that
/// this user can write to stays.
void make_own_folder(const fs::path& path, FileMode mode = 0755);

}  // namespace harrier::worker
