#include "executors/process_table.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "base/error.hpp"
#include "base/host.hpp"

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
  const Fd file(::openat(folder_, path, O_RDONLY | O_CLOEXEC));
  char buffer[256];
  const std::string_view stat(buffer, std::max<ssize_t>(0, ::read(file.get(), buffer, sizeof buffer)));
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

std::vector<ProcessEntry> descendants_of(pid_t ancestor) {
  const FileAccess own_rights;
  std::multimap<pid_t, ProcessEntry> by_parent;
  ProcessScan scan;
  for (ProcessEntry entry; scan.next(entry);) by_parent.emplace(entry.parent, entry);
  std::vector<ProcessEntry> found{{.pid = ancestor, .zombie = true}};
  for (std::size_t i = 0; i < found.size(); ++i) {
    while (auto child = by_parent.extract(found[i].pid)) found.push_back(child.mapped());
  }
  std::erase_if(found, [](const ProcessEntry& entry) { return entry.zombie; });
  return found;
}

std::vector<std::string> environment_of(pid_t pid) {
  try {
    const FileAccess own_rights;
    return split_list(read_file(fmt::format("/proc/{}/environ", pid)), std::string_view("\0", 1));
  } catch (const Error&) {
    return {};
  }
}

}  // namespace harrier::executors
