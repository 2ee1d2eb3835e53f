#pragma once

#include "base/os/host.hpp"
#include "base/os/windows/win32.hpp"

namespace harrier::executors {

/// A job's account, logged on and with its part of the registry loaded.
class UserSession {
 public:
  /// The first time, Windows makes the account's folder. Throws Error.
  explicit UserSession(const User& user);
  UserSession(const UserSession&) = delete;
  ~UserSession();

  HANDLE token() const { return handle_of(token_); }
  /// Those that name the account and its folders. Throws Error.
  StringMap variables() const;
  /// Those of this logon. A service such as WMI starts a process for a step outside its job object.
  void end_processes() const;

 private:
  Fd token_;
  HANDLE profile_ = nullptr;
};

/// The account's folder and its part of the registry. A failure is only logged.
void remove_profile(const User& user);

}  // namespace harrier::executors
