#include "executors/windows/user_session.hpp"

#include <userenv.h>

#include <set>

#include "base/os/windows/logon.hpp"

namespace harrier::executors {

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

}  // namespace harrier::executors
