#include "executors/host.hpp"

#include "base/os/windows/security.hpp"
#include "base/os/windows/tree_walk.hpp"

namespace harrier::executors {

bool give_tree(const fs::path& folder, UserId user, GroupId /*group*/) {
  // No step can make a file another's. So all is this user's if the top is, which is given last.
  if (owner_of(folder).value_or(FileOwner{user}).user == user) return true;
  const auto give = [user](const TreeEntry& entry) {
    return entry.facts.nNumberOfLinks > 1 ? ERROR_SUCCESS : give_handle(entry.handle, user);
  };
  return walk_tree(folder, {WRITE_OWNER | WRITE_DAC, give}) == ERROR_SUCCESS;
}

bool give_tree(const fs::path& folder, UserId user, GroupId group, const std::vector<fs::path>& /*in_use*/) {
  return give_tree(folder, user, group);
}

// All that a job has on the host is its job object, which ends with its worker.
Task<> clean_up_abandoned_jobs(fs::path, std::string, Duration) {
  co_return;
}

fs::path common_work_folder() {
  return {};
}

Task<std::string> obstacle_to_same_paths() {
  co_return "it takes Linux";
}

Task<std::string> obstacle_to_private_network() {
  co_return "it takes Linux";
}

}  // namespace harrier::executors
