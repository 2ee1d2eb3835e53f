#pragma once

#include <functional>
#include <stop_token>

#include "base/os/windows/win32.hpp"

// The one way through a tree that a job may have made, to measure it, give it away or remove it. A junction or a
// symbolic link is an entry like a file, and is never followed, not even at the top. On the way to the top, an
// administrator follows only links that are an administrator's. Each step is relative to a folder that is open and has
// been examined through its handle, so a process that renames things meanwhile cannot lead it elsewhere.
namespace harrier {

struct TreeEntry {
  HANDLE handle;
  BY_HANDLE_FILE_INFORMATION facts;
  /// 0 for the top.
  std::size_t depth;

  bool is_folder() const {
    return (facts.dwFileAttributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT)) ==
           FILE_ATTRIBUTE_DIRECTORY;
  }
  std::uint64_t size() const { return std::uint64_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow; }
};

struct TreeWalk {
  /// What each entry is opened for, beside being examined.
  ACCESS_MASK access = 0;
  /// For each entry, a folder after its own. Returns the error, or 0. The walk goes on.
  std::function<DWORD(const TreeEntry&)> visit;
  std::stop_token stop;
};

/// Returns the first error, or 0. What is missing, or goes meanwhile, is none.
DWORD walk_tree(const fs::path& top, const TreeWalk& walk);

}  // namespace harrier
