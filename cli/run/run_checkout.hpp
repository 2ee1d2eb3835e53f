#pragma once

#include <string>

#include "hub/runs/submission.hpp"

namespace harrier::cli {

/// The folder that `harrier run` takes as the repository. Nothing here writes to it, or to its `.git`.
class Checkout {
 public:
  /// The git repository that the current folder is in; else the current folder itself.
  static Task<Checkout> find();

  const fs::path& root() const { return root_; }

  /// The commit for a run: HEAD if nothing has changed, else a new one of the working tree, whose objects go to the
  /// new folder `scratch`. `excluded` is left out of it. A folder that git does not know may be anything, even a home,
  /// so its files are taken only if `files_are_needed`.
  Task<hub::Source> snapshot(fs::path scratch, fs::path excluded, bool files_are_needed) const;

 private:
  Task<> read_refs(hub::Source* source) const;
  Task<> commit_working_tree(hub::Source* source, fs::path scratch, std::string exclusion, bool with_files) const;

  fs::path root_;
  /// Empty outside a git repository.
  fs::path index_file_;
  fs::path objects_folder_;
  fs::path shallow_file_;
};

}  // namespace harrier::cli
