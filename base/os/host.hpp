#pragma once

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
/// Ignores SIGPIPE, lets children be waited for, and allows as many descriptors as the hard limit does.
void prepare_process(std::span<char*> arguments);

/// For a process that passes logs on: the allocator would give each block's pages back, and fault them in again.
void keep_freed_memory();

/// The file that this process was started from.
fs::path program_path();
/// What starts this program again. Where it can, it stays this version even after an upgrade has replaced the file.
fs::path own_executable();

struct User {
  std::string name;
  UserId uid = 0;
  GroupId gid = 0;
  std::vector<GroupId> groups;
  fs::path home;
};

bool is_root();
/// Whether root's processes here may raise a hard limit, which in a container they usually may not.
bool root_can_raise_limits();
std::optional<User> find_user(const std::string& name);
void give_to_user(const fs::path& path, const User& user);

/// Gives up root for good, in a process that has no other thread. It then opens files as `user` does, but that user's
/// processes can neither signal it, nor trace it, nor read its memory.
void drop_privileges(const User& user);

/// For one scope, this thread opens files with `user`'s rights, without the supplementary groups. So a link that the
/// user plants leads nowhere new. Never hold one across a co_await.
class FileAccess {
 public:
  explicit FileAccess(const User& user);
  FileAccess(const FileAccess&) = delete;
  ~FileAccess();

 private:
  UserId previous_uid_;
  GroupId previous_gid_;
};

}  // namespace harrier
