#include "daemon/jobs/job_accounts.hpp"

#include <set>

#include "base/os/windows/logon.hpp"
#include "base/os/windows/security.hpp"

// This needs windows.h before it.
#include <lm.h>

namespace harrier::daemon {
namespace {

std::set<std::wstring> local_groups_of(std::string_view name) {
  BYTE* list = nullptr;
  DWORD count = 0;
  DWORD total = 0;
  std::set<std::wstring> groups;
  const DWORD error =
      ::NetUserGetLocalGroups(nullptr, widen(name).c_str(), 0, 0, &list, MAX_PREFERRED_LENGTH, &count, &total);
  if (error != NERR_Success) throw_win32(fmt::format("list the groups of {}", name), error);
  for (const LOCALGROUP_USERS_INFO_0& group : std::span(reinterpret_cast<LOCALGROUP_USERS_INFO_0*>(list), count))
    groups.insert(group.lgrui0_name);
  ::NetApiBufferFree(list);
  return groups;
}

/// The operator gives and takes a group once, for the common account.
void follow_common_groups(const User& user) {
  const std::set<std::wstring> wanted = local_groups_of(packaged_job_user);
  std::set<std::wstring> all = local_groups_of(user.name);
  all.insert(wanted.begin(), wanted.end());
  const LocalMemory<void> sid = parse_sid(sid_of_id(user.uid));
  LOCALGROUP_MEMBERS_INFO_0 member{sid.get()};
  for (const std::wstring& group : all) {
    const auto change = wanted.contains(group) ? ::NetLocalGroupAddMembers : ::NetLocalGroupDelMembers;
    const DWORD error = change(nullptr, group.c_str(), 0, reinterpret_cast<BYTE*>(&member), 1);
    if (error != NERR_Success && error != ERROR_MEMBER_IN_ALIAS)
      throw_win32(fmt::format("change whether {} is in the group {}", user.name, narrow(group)), error);
  }
}

}  // namespace

std::string_view how_to_close_work_disk() {
  return "let disk.work_folder name a new folder at the top of a drive, which Harrier then makes, or take others' "
         "rights to change it and the folders above it away with icacls";
}

std::string_view who_changes_user() {
  return "the service, as LocalSystem,";
}

void provide_packaged_user() {
  provide_account(std::string(packaged_job_user));
}

// Windows gives each account a home of its own.
Task<std::optional<User>> provide_job_user(std::string name, fs::path /*home*/) {
  std::optional<User> user;
  Task<> providing = run_blocking([&](const std::stop_token&) {
    provide_account(name);
    user = find_user(name);
    if (user && name != packaged_job_user && find_user(std::string(packaged_job_user))) follow_common_groups(*user);
  });
  co_await std::move(providing);
  co_return user;
}

}  // namespace harrier::daemon
