#include "executors/windows/user_session.hpp"

#include <tlhelp32.h>
#include <userenv.h>

#include <set>

#include "base/log.hpp"
#include "base/os/windows/logon.hpp"
#include "base/os/windows/security.hpp"

namespace harrier::executors {
namespace {

/// 0 if it cannot be told.
std::uint64_t logon_of_token(HANDLE token) {
  TOKEN_STATISTICS facts{};
  DWORD size = 0;
  if (!::GetTokenInformation(token, TokenStatistics, &facts, sizeof facts, &size)) return 0;
  return std::uint64_t{static_cast<DWORD>(facts.AuthenticationId.HighPart)} << 32 | facts.AuthenticationId.LowPart;
}

std::uint64_t logon_of_process(HANDLE process) {
  HANDLE token = nullptr;
  return ::OpenProcessToken(process, TOKEN_QUERY, &token) ? logon_of_token(handle_of(own_handle(token))) : 0;
}

}  // namespace

UserSession::UserSession(const User& user) : token_(log_on(user)) {
  std::wstring name = widen(user.name.substr(user.name.find('\\') + 1));
  PROFILEINFOW profile{.dwSize = sizeof profile, .dwFlags = PI_NOUI, .lpUserName = name.data()};
  require(::LoadUserProfileW(token(), &profile), "load the profile of {}", user.name);
  profile_ = profile.hProfile;
}

UserSession::~UserSession() {
  ::UnloadUserProfile(token(), profile_);
}

StringMap UserSession::variables() const {
  // No others, since a job can write the account's own.
  static const std::set<std::string, IgnoreCaseLess> names{"APPDATA", "HOMEDRIVE",  "HOMEPATH", "LOCALAPPDATA", "TEMP",
                                                           "TMP",     "USERDOMAIN", "USERNAME", "USERPROFILE"};
  void* block = nullptr;
  require(::CreateEnvironmentBlock(&block, token(), FALSE), "read the variables of the job's account");
  StringMap found;
  for (const auto* entry = static_cast<const wchar_t*>(block); *entry != L'\0'; entry += std::wcslen(entry) + 1) {
    const std::string text = narrow(entry);
    if (const auto pair = split_once(text, "="); pair && names.contains(pair->first)) found.emplace(*pair);
  }
  ::DestroyEnvironmentBlock(block);
  return found;
}

void UserSession::end_processes() const {
  // Up to here lie those that the system's own services share, such as NETWORK SERVICE's.
  constexpr std::uint64_t last_shared_logon = 0x3e7;
  const std::uint64_t logon = logon_of_token(token());
  if (logon <= last_shared_logon || logon == logon_of_process(::GetCurrentProcess())) return;
  const Fd list = own_handle(::CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0));
  PROCESSENTRY32W entry{.dwSize = sizeof entry};
  for (BOOL found = ::Process32FirstW(handle_of(list), &entry); found;
       found = ::Process32NextW(handle_of(list), &entry)) {
    const Fd process =
        own_handle(::OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_TERMINATE, FALSE, entry.th32ProcessID));
    if (process && logon_of_process(handle_of(process)) == logon) ::TerminateProcess(handle_of(process), 1);
  }
}

void remove_profile(const User& user) {
  const std::wstring sid = widen(sid_of_id(user.uid));
  if (user.home.empty() || ::DeleteProfileW(sid.c_str(), nullptr, nullptr)) return;
  const DWORD error = ::GetLastError();
  log_warning("cannot remove the profile of {}, which earlier jobs have used: {}", user.name, error_text(error));
}

}  // namespace harrier::executors
