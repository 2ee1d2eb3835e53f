#pragma once

#include <sys/types.h>

namespace harrier::executors {

struct ProcessEntry {
  pid_t pid = 0;
  pid_t parent = 0;
  bool zombie = false;
  char name[64] = {};
};

/// Walks /proc. It allocates nothing, so a forked child may use it.
class ProcessScan {
 public:
  ProcessScan();
  ProcessScan(const ProcessScan&) = delete;
  ~ProcessScan();
  /// False after the last.
  bool next(ProcessEntry& entry);
  bool is_below(ProcessEntry entry, pid_t ancestor) const;

 private:
  bool read_entry(const char* pid, ProcessEntry& entry) const;

  int folder_;
  long size_ = 0;
  long at_ = 0;
  alignas(8) char names_[8192];
};

}  // namespace harrier::executors
