#pragma once

#include "base/os/windows/win32.hpp"

namespace harrier {

/// Others may read, write, rename and remove the file meanwhile. No descriptor on failure, and the last error is set.
Fd open_file(const fs::path& path, DWORD access, DWORD disposition, DWORD flags = 0, FileMode mode = 0644);
bool is_absence(DWORD error);

/// A lock keeps others from reading its bytes, so it lies far past any file's end.
OVERLAPPED place_of_lock();
/// False if another has it. It ends with the descriptor.
bool lock_file(const Fd& file);

/// A virus scanner, an indexer or a process that is ending may hold a file for a moment.
class Patience {
 public:
  /// Pauses, and says whether to try again. It has two seconds in all.
  bool bears(DWORD error);

 private:
  int pauses_left_ = 40;
};

}  // namespace harrier
