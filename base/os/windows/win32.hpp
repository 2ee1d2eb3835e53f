#pragma once

#include <windows.h>

#include <memory>
#include <string>

#include "base/async/async.hpp"
#include "base/error.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"

// What all of the Windows side needs to speak to Win32.
namespace harrier {

std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);
/// Absolute, and in the form that has no limit of 260 characters.
std::wstring native_path(const fs::path& path);

/// The number of descriptors that a process starts with. No handle has one of these values.
inline constexpr int standard_descriptors = 4;
/// Tells a child the handle of the last of them.
inline constexpr const char* fourth_descriptor_variable = "HARRIER_DESCRIPTOR_3";

HANDLE handle_of(int fd);
inline HANDLE handle_of(const Fd& fd) {
  return handle_of(fd.get());
}
/// No descriptor for either of the values by which Win32 fails.
Fd own_handle(HANDLE handle);

std::string error_text(DWORD code);
/// Throws an Error that reads "cannot <attempt>: <the code's text>".
[[noreturn]] void throw_win32(std::string_view attempt, DWORD code);

/// The same for the last error, unless the call has succeeded. No argument may call Win32, which could change that.
template <typename... Arguments>
void require(bool succeeded, fmt::format_string<Arguments...> attempt, Arguments&&... arguments) {
  if (succeeded) return;
  const DWORD code = ::GetLastError();
  throw_win32(fmt::format(attempt, std::forward<Arguments>(arguments)...), code);
}

struct LocalFreer {
  void operator()(void* memory) const { ::LocalFree(memory); }
};
template <typename T>
using LocalMemory = std::unique_ptr<T, LocalFreer>;

/// Until a process, a thread or an event is signalled.
Task<> wait_for_handle(HANDLE handle);

/// Empty if the machine's registry has no such text. Variables in it are expanded.
std::string registry_text(const std::string& key, const char* name);

/// From now on the log goes to the event log.
void use_event_log();
/// From now on own_executable() is this copy of the program.
void use_copy_of_program(fs::path program);

}  // namespace harrier
