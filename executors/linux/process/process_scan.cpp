#include "executors/linux/process/process_scan.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <string_view>

namespace harrier::executors {

ProcessScan::ProcessScan() : folder_(::open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {}

ProcessScan::~ProcessScan() {
  ::close(folder_);
}

bool ProcessScan::next(ProcessEntry& entry) {
  for (;;) {
    if (at_ >= size_) {
      at_ = 0;
      size_ = ::getdents64(folder_, names_, sizeof names_);
      if (size_ <= 0) return false;
    }
    const auto* record = reinterpret_cast<const dirent64*>(names_ + at_);
    const char* name = names_ + at_ + offsetof(dirent64, d_name);
    at_ += record->d_reclen;
    if (name[0] >= '1' && name[0] <= '9' && read_entry(name, entry)) return true;
  }
}

bool ProcessScan::read_entry(const char* pid, ProcessEntry& entry) const {
  char path[32] = {};
  std::string_view("/stat").copy(path + std::string_view(pid).copy(path, 16), 5);
  const int file = ::openat(folder_, path, O_RDONLY | O_CLOEXEC);
  char buffer[256];
  const std::string_view stat(buffer, std::max<ssize_t>(0, ::read(file, buffer, sizeof buffer)));
  ::close(file);
  // "PID (NAME) STATE PARENT ...", where the name may hold anything.
  const std::size_t open = stat.find('(');
  const std::size_t close = stat.rfind(')');
  if (open == std::string_view::npos || close == std::string_view::npos || close + 4 >= stat.size()) return false;
  entry = {.zombie = stat[close + 2] == 'Z'};
  std::from_chars(buffer, buffer + open, entry.pid);
  std::from_chars(buffer + close + 4, buffer + stat.size(), entry.parent);
  stat.substr(open + 1, close - open - 1).copy(entry.name, sizeof entry.name - 1);
  return true;
}

bool ProcessScan::is_below(ProcessEntry entry, pid_t ancestor) const {
  // The bound is for a pid that is reused while the chain is followed.
  for (int depth = 0; depth < 10'000 && entry.parent != ancestor; ++depth) {
    char pid[16] = {};
    std::to_chars(pid, pid + sizeof pid - 1, entry.parent);
    if (entry.parent <= 1 || !read_entry(pid, entry)) return false;
  }
  return entry.parent == ancestor;
}

}  // namespace harrier::executors
