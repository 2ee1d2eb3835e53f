#include "base/os/windows/security.hpp"

#include <aclapi.h>
#include <sddl.h>

#include <algorithm>
#include <mutex>

#include "base/error.hpp"
#include "base/os/host.hpp"

namespace harrier {
namespace {

std::mutex known_sids_mutex;
std::vector<std::string> known_sids{std::string(system_sid)};

Fd process_token(DWORD access) {
  HANDLE token = nullptr;
  require(::OpenProcessToken(::GetCurrentProcess(), access, &token), "examine this process's account");
  return own_handle(token);
}

std::string user_of_token(const Fd& token) {
  alignas(TOKEN_USER) char buffer[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
  DWORD size = 0;
  require(::GetTokenInformation(handle_of(token), TokenUser, buffer, sizeof buffer, &size), "examine an account");
  return sid_text(reinterpret_cast<const TOKEN_USER*>(buffer)->User.Sid);
}

Fd open_for_rights(const fs::path& path, DWORD access) {
  const std::wstring name = native_path(path);
  return own_handle(::CreateFileW(name.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                                  OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT, nullptr));
}

/// Whether it is a trusted account's, and no other has any of `rights`.
bool is_closed_to_others(const fs::path& path, ACCESS_MASK rights) {
  const Fd file = open_for_rights(path, READ_CONTROL);
  PSID owner = nullptr;
  ACL* list = nullptr;
  void* descriptor = nullptr;
  if (::GetSecurityInfo(handle_of(file), SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, &owner,
                        nullptr, &list, nullptr, &descriptor) != ERROR_SUCCESS)
    return false;
  const LocalMemory<void> memory(descriptor);
  if (list == nullptr || owner == nullptr || !is_trusted_sid(sid_text(owner))) return false;
  void* found = nullptr;
  for (DWORD at = 0; at < list->AceCount && ::GetAce(list, at, &found); ++at) {
    auto* entry = static_cast<ACCESS_ALLOWED_ACE*>(found);
    const bool grants =
        entry->Header.AceType == ACCESS_ALLOWED_ACE_TYPE && (entry->Header.AceFlags & INHERIT_ONLY_ACE) == 0;
    if (grants && (entry->Mask & rights) != 0 && !is_trusted_sid(sid_text(&entry->SidStart))) return false;
  }
  return true;
}

}  // namespace

std::string sid_text(PSID sid) {
  wchar_t* text = nullptr;
  require(::ConvertSidToStringSidW(sid, &text), "spell an account's identifier");
  return narrow(LocalMemory<wchar_t>(text).get());
}

LocalMemory<void> parse_sid(const std::string& text) {
  PSID sid = nullptr;
  const std::wstring wide = widen(text);
  require(::ConvertStringSidToSidW(wide.c_str(), &sid), "read the identifier {}", text);
  return LocalMemory<void>(sid);
}

UserId id_of_sid(const std::string& sid) {
  const std::scoped_lock lock(known_sids_mutex);
  const auto id = static_cast<UserId>(std::ranges::find(known_sids, sid) - known_sids.begin());
  if (id == known_sids.size()) known_sids.push_back(sid);
  return id;
}

std::string sid_of_id(UserId id) {
  const std::scoped_lock lock(known_sids_mutex);
  if (id >= known_sids.size()) throw Error("there is no such account");
  return known_sids[id];
}

std::string process_sid() {
  static const std::string sid = [] {
    const AsProcess as_process;
    return user_of_token(process_token(TOKEN_QUERY));
  }();
  return sid;
}

std::string thread_sid() {
  const Fd token = thread_token();
  return token ? user_of_token(token) : process_sid();
}

bool acts_as_root() {
  BOOL is_member = FALSE;
  return ::CheckTokenMembership(nullptr, parse_sid("BA").get(), &is_member) && is_member;
}

bool is_root() {
  const AsProcess as_process;
  return acts_as_root();
}

bool is_trusted_sid(const std::string& sid) {
  constexpr std::string_view installer = "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464";
  return sid == system_sid || sid == "S-1-5-32-544" || sid == installer || sid == process_sid();
}

std::string owner_of_handle(HANDLE handle) {
  PSID owner = nullptr;
  void* descriptor = nullptr;
  const DWORD error = ::GetSecurityInfo(handle, SE_KERNEL_OBJECT, OWNER_SECURITY_INFORMATION, &owner, nullptr, nullptr,
                                        nullptr, &descriptor);
  const LocalMemory<void> memory(descriptor);
  return error == ERROR_SUCCESS && owner != nullptr ? sid_text(owner) : "";
}

Rights::Rights(const std::string& description) {
  void* descriptor = nullptr;
  const std::wstring wide = widen(description);
  require(::ConvertStringSecurityDescriptorToSecurityDescriptorW(wide.c_str(), SDDL_REVISION_1, &descriptor, nullptr),
          "make the access list {}", description);
  descriptor_.reset(descriptor);
  attributes_ = {sizeof attributes_, descriptor, FALSE};
}

std::string Rights::only_for(const std::string& sid) {
  return fmt::format("D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;{})", sid);
}

void open_to_users(const fs::path& folder, bool with_content) {
  const Fd file = open_for_rights(folder, READ_CONTROL | WRITE_DAC);
  const LocalMemory<void> users = parse_sid("BU");
  EXPLICIT_ACCESSW entry{FILE_GENERIC_READ | FILE_GENERIC_EXECUTE, GRANT_ACCESS,
                         static_cast<DWORD>(with_content ? SUB_CONTAINERS_AND_OBJECTS_INHERIT : NO_INHERITANCE)};
  ::BuildTrusteeWithSidW(&entry.Trustee, users.get());
  ACL* old_list = nullptr;
  ACL* new_list = nullptr;
  void* descriptor = nullptr;
  DWORD error = ::GetSecurityInfo(handle_of(file), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr, nullptr,
                                  &old_list, nullptr, &descriptor);
  const LocalMemory<void> old_memory(descriptor);
  // A disk that keeps no lists is open to all.
  if (error == ERROR_SUCCESS && old_list == nullptr) return;
  if (error == ERROR_SUCCESS) error = ::SetEntriesInAclW(1, &entry, old_list, &new_list);
  const LocalMemory<ACL> new_memory(new_list);
  if (error != ERROR_SUCCESS) throw_win32("let users into " + folder.string(), error);
  // Not SetSecurityInfo(), which would go through all that is in the folder.
  SECURITY_DESCRIPTOR changed{};
  SECURITY_DESCRIPTOR_CONTROL control = 0;
  DWORD revision = 0;
  ::GetSecurityDescriptorControl(descriptor, &control, &revision);
  ::InitializeSecurityDescriptor(&changed, SECURITY_DESCRIPTOR_REVISION);
  ::SetSecurityDescriptorDacl(&changed, TRUE, new_list, FALSE);
  ::SetSecurityDescriptorControl(&changed, SE_DACL_PROTECTED, control & SE_DACL_PROTECTED);
  const std::string name = folder.string();
  require(::SetKernelObjectSecurity(handle_of(file), DACL_SECURITY_INFORMATION, &changed), "let users into {}", name);
}

DWORD give_handle(HANDLE handle, UserId user) {
  const std::string sid = sid_of_id(user);
  const Rights rights("O:" + sid + Rights::only_for(sid));
  return ::SetKernelObjectSecurity(handle, OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, rights.descriptor())
             ? ERROR_SUCCESS
             : ::GetLastError();
}

std::optional<FileOwner> owner_of(const fs::path& path) {
  const std::string sid = owner_of_handle(handle_of(open_for_rights(path, READ_CONTROL)));
  return sid.empty() ? std::nullopt : std::optional(FileOwner{id_of_sid(sid)});
}

void give_to_user(const fs::path& path, const User& user) {
  const Fd file = open_for_rights(path, WRITE_OWNER | WRITE_DAC);
  if (const DWORD error = file ? give_handle(handle_of(file), user.uid) : ::GetLastError(); error != ERROR_SUCCESS)
    throw_win32(fmt::format("give {} to {}", path.string(), user.name), error);
}

bool is_roots_alone(const fs::path& path) {
  constexpr ACCESS_MASK replacing = DELETE | FILE_DELETE_CHILD | WRITE_DAC | WRITE_OWNER | GENERIC_ALL;
  constexpr ACCESS_MASK changing = replacing | FILE_WRITE_DATA | FILE_APPEND_DATA | GENERIC_WRITE;
  if (!path.is_absolute() || !is_closed_to_others(path, changing)) return false;
  // In a folder such as C:\ others can add entries, but not replace an administrator's. Nobody can delete a drive.
  for (fs::path above = path; above.has_relative_path();) {
    above = above.parent_path();
    if (!is_closed_to_others(above, above.has_relative_path() ? replacing : replacing & ~DELETE)) return false;
  }
  return true;
}

Fd thread_token() {
  HANDLE token = nullptr;
  if (::OpenThreadToken(::GetCurrentThread(), TOKEN_QUERY | TOKEN_IMPERSONATE, TRUE, &token)) return own_handle(token);
  require(::GetLastError() == ERROR_NO_TOKEN, "examine this thread's account");
  return {};
}

void set_thread_token(const Fd& token) {
  require(::SetThreadToken(nullptr, token ? handle_of(token) : nullptr), "change this thread's account");
}

AsProcess::~AsProcess() {
  const DWORD earlier_error = ::GetLastError();
  // To go on would be to do a job's work with the service's rights.
  if (previous_ && !::SetThreadToken(nullptr, handle_of(previous_))) std::abort();
  ::SetLastError(earlier_error);
}

bool enable_privilege(const wchar_t* name) {
  TOKEN_PRIVILEGES wanted{1, {{{}, SE_PRIVILEGE_ENABLED}}};
  const Fd token = process_token(TOKEN_ADJUST_PRIVILEGES);
  return ::LookupPrivilegeValueW(nullptr, name, &wanted.Privileges[0].Luid) &&
         ::AdjustTokenPrivileges(handle_of(token), FALSE, &wanted, 0, nullptr, nullptr) &&
         ::GetLastError() == ERROR_SUCCESS;
}

}  // namespace harrier
