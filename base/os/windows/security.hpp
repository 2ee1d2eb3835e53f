#pragma once

#include "base/os/windows/win32.hpp"

// Accounts and access lists. An account is known by its security identifier (SID), as in "S-1-5-18".
namespace harrier {

inline constexpr std::string_view system_sid = "S-1-5-18";

std::string sid_text(PSID sid);
LocalMemory<void> parse_sid(const std::string& text);
/// A UserId stands for a SID in this process alone. The system's is 0.
UserId id_of_sid(const std::string& sid);
std::string sid_of_id(UserId id);

/// Of the process, and of whoever this thread acts as.
std::string process_sid();
std::string thread_sid();
/// Whether this thread has an administrator's rights now.
bool acts_as_root();
/// The system, the administrators, the installer of Windows, and the account of this process.
bool is_trusted_sid(const std::string& sid);

/// Empty if it cannot be told. The handle needs READ_CONTROL.
std::string owner_of_handle(HANDLE handle);

/// For what a call makes.
class Rights {
 public:
  /// In the security descriptor definition language.
  explicit Rights(const std::string& description);
  /// All rights for that account, the system and the administrators, and none for others. What is made inside gets them
  /// too.
  static std::string only_for(const std::string& sid);

  SECURITY_ATTRIBUTES* attributes() { return &attributes_; }
  void* descriptor() const { return descriptor_.get(); }

 private:
  LocalMemory<void> descriptor_;
  SECURITY_ATTRIBUTES attributes_{};
};

/// Lets every user list one folder, or with `with_content` also read what is made in it from now on.
void open_to_users(const fs::path& folder, bool with_content);
/// Makes an open file or folder that user's. It needs WRITE_OWNER and WRITE_DAC. Returns the error, or 0.
DWORD give_handle(HANDLE handle, UserId user);

/// No descriptor unless this thread acts as another.
Fd thread_token();
/// With no descriptor, the thread acts as its process again. Throws Error.
void set_thread_token(const Fd& token);

/// For one scope, this thread acts as its process.
class AsProcess {
 public:
  AsProcess() { set_thread_token({}); }
  AsProcess(const AsProcess&) = delete;
  ~AsProcess();

 private:
  Fd previous_ = thread_token();
};

/// Lets this process use a privilege that it holds. False if it does not hold it.
bool enable_privilege(const wchar_t* name);

}  // namespace harrier
