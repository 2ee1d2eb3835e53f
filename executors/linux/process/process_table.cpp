#include "executors/linux/process/process_table.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace harrier::executors {

std::vector<ProcessEntry> descendants_of(pid_t ancestor) {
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
    return split_list(read_file(fmt::format("/proc/{}/environ", pid)), std::string_view("\0", 1));
  } catch (const Error&) {
    return {};
  }
}

}  // namespace harrier::executors
