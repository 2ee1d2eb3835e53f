#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "base/text/text.hpp"

// What this machine and this process are.
namespace harrier {

std::string host_name();
/// As in "Debian GNU/Linux 12 (bookworm)".
std::string os_description();
/// X64, ARM64, RISCV64, ARM or X86: of this build.
std::string_view architecture();
int process_id();
/// What this process has used so far.
std::chrono::microseconds processor_time();

StringMap current_environment();
/// Empty if it is unset.
std::string environment_variable(const char* name);
void set_environment_variable(const char* name, const std::string& value);
/// Reads the variable and removes it, also from what /proc shows.
std::string take_environment_variable(const char* name);

/// Overwrites `secret` in this process's arguments, which every user can read in /proc.
void hide_from_command_line(std::string_view secret);

/// Changes a word of this process's arguments, as `ps` shows them, to another of the same length.
void rename_in_command_line(std::string_view word, std::string_view replacement);
bool has_other_threads();
/// Begins this program anew in this process, with the same arguments.
[[noreturn]] void restart_program();
/// Those of main(), in UTF-8.
std::span<char*> program_arguments(int count, char** arguments);
/// Ignores SIGPIPE, lets children be waited for, and allows as many descriptors as the hard limit does.
void prepare_process(std::span<char*> arguments);

/// For a process that passes logs on: the allocator would give each block's pages back, and fault them in again.
void keep_freed_memory();

/// The file that this process was started from.
fs::path program_path();
/// What starts this program again. Where it can, it stays this version even after an upgrade has replaced the file.
fs::path own_executable();

/// Where the service has its configuration and its state.
fs::path service_config_file();
fs::path service_state_folder();
/// Where this user's own state goes. Empty if the user has no home.
fs::path users_state_folder();
/// The PATH of a process that was given none.
std::string usual_search_path();
/// Differs from one boot to the next. Empty if that cannot be told.
std::string boot_id();

struct User {
  std::string name;
  UserId uid = 0;
  GroupId gid = 0;
  std::vector<GroupId> groups;
  fs::path home;
};

/// On Windows, the system's account or an administrator with full rights.
bool is_root();
/// Whether it can start processes as another user, which on Windows an administrator cannot.
bool can_change_user();
/// Whether root's processes here may raise a hard limit, which in a container they usually may not.
bool root_can_raise_limits();
std::optional<User> find_user(const std::string& name);
void give_to_user(const fs::path& path, const User& user);

/// Gives up root for good, in a process that has no other thread. It then opens files as `user` does, but that user's
/// processes can neither signal it, nor trace it, nor read its memory. On Windows the process keeps its account, and
/// the change is for this thread and those that it starts with as_this_thread().
void drop_privileges(const User& user);

/// Wraps work for another thread, so that it has the rights that this one has now.
std::function<void()> as_this_thread(std::function<void()> work);

/// For one scope, this thread opens files with `user`'s rights, without the supplementary groups. So a link that the
/// user plants leads nowhere new. Never hold one across a co_await.
class FileAccess {
 public:
  explicit FileAccess(const User& user);
  FileAccess(const FileAccess&) = delete;
  ~FileAccess() { change_back_(); }

 private:
  std::function<void()> change_back_;
};

}  // namespace harrier
