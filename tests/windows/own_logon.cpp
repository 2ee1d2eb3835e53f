// Wine has one account, and no logon. With this in place of base/os/windows/logon.cpp, a daemon takes itself for the
// system's and logs on with a copy of its own token. All else that it does for a job's account then runs.
#include "base/os/windows/logon.hpp"
#include "base/os/windows/win32.hpp"

namespace harrier {

bool can_change_user() {
  return true;
}

void provide_account(const std::string& name) {
  throw Error("Wine cannot create the account {}", name);
}

bool can_log_on(const User&) {
  return true;
}

Fd log_on(const User& user) {
  HANDLE own = nullptr;
  HANDLE copy = nullptr;
  require(::OpenProcessToken(::GetCurrentProcess(), TOKEN_DUPLICATE, &own), "log on as {}", user.name);
  const Fd original = own_handle(own);
  require(::DuplicateTokenEx(own, TOKEN_ALL_ACCESS, nullptr, SecurityImpersonation, TokenPrimary, &copy),
          "log on as {}", user.name);
  return own_handle(copy);
}

}  // namespace harrier
