#include "base/os/host.hpp"

#include <fcntl.h>
#include <io.h>
#include <openssl/crypto.h>

#include <csignal>
#include <cstdio>

#include "base/error.hpp"
#include "base/os/variables.hpp"
#include "base/os/windows/security.hpp"
#include "base/os/windows/service_folder.hpp"

// These need windows.h before them.
#include <shellapi.h>
#include <shlobj.h>

namespace harrier {
namespace {

fs::path copy_of_program;

fs::path known_folder(const KNOWNFOLDERID& which) {
  wchar_t* name = nullptr;
  const bool is_known = SUCCEEDED(::SHGetKnownFolderPath(which, KF_FLAG_DONT_VERIFY, nullptr, &name));
  fs::path folder = is_known ? name : L"";
  ::CoTaskMemFree(name);
  return folder;
}

BOOL WINAPI on_console_event(DWORD event) {
  if (event == CTRL_LOGOFF_EVENT) return TRUE;
  std::raise(event == CTRL_C_EVENT ? SIGINT : SIGTERM);
  // After the others, Windows ends the process as soon as this returns.
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) ::Sleep(INFINITE);
  return TRUE;
}

void prepare_streams() {
  for (FILE* stream : {stdin, stdout, stderr}) {
    if (::_fileno(stream) >= 0) ::_setmode(::_fileno(stream), _O_BINARY);
  }
  for (const int number : {1, 2}) {
    if (DWORD mode = 0; ::GetConsoleMode(handle_of(number), &mode))
      ::SetConsoleMode(handle_of(number), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  }
}

}  // namespace

const Platform& platform() {
  return windows_platform;
}

std::string host_name() {
  std::wstring name(MAX_COMPUTERNAME_LENGTH + 1, L'\0');
  auto size = static_cast<DWORD>(name.size());
  return ::GetComputerNameW(name.data(), &size) ? narrow(name.substr(0, size)) : "";
}

std::string os_description() {
  // As .NET has it. Windows 11 has these numbers too.
  return "Microsoft Windows 10.0." +
         registry_text(R"(SOFTWARE\Microsoft\Windows NT\CurrentVersion)", "CurrentBuildNumber");
}

std::string_view architecture() {
#if defined(_M_ARM64)
  return "ARM64";
#else
  return "X64";
#endif
}

// std::clock() counts the time on the wall here.
std::chrono::microseconds processor_time() {
  FILETIME unused{};
  FILETIME kernel{};
  FILETIME user{};
  ::GetProcessTimes(::GetCurrentProcess(), &unused, &unused, &kernel, &user);
  const auto ticks = [](FILETIME time) { return std::int64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime; };
  return std::chrono::microseconds((ticks(kernel) + ticks(user)) / 10);
}

int process_id() {
  return static_cast<int>(::GetCurrentProcessId());
}

StringMap current_environment() {
  StringMap environment;
  Variables variables(&environment);
  wchar_t* block = ::GetEnvironmentStringsW();
  for (const wchar_t* entry = block; *entry != L'\0'; entry += std::wcslen(entry) + 1) {
    // Those that begin with `=` are cmd's current folders.
    const std::string text = narrow(entry);
    if (const auto pair = split_once(text, "="); pair && !pair->first.empty()) variables[pair->first] = pair->second;
  }
  ::FreeEnvironmentStringsW(block);
  return environment;
}

std::string environment_variable(const char* name) {
  std::wstring value(::GetEnvironmentVariableW(widen(name).c_str(), nullptr, 0), L'\0');
  value.resize(::GetEnvironmentVariableW(widen(name).c_str(), value.data(), static_cast<DWORD>(value.size())));
  return narrow(value);
}

void set_environment_variable(const char* name, const std::string& value) {
  ::SetEnvironmentVariableW(widen(name).c_str(), widen(value).c_str());
}

std::string take_environment_variable(const char* name) {
  std::string value = environment_variable(name);
  ::SetEnvironmentVariableW(widen(name).c_str(), nullptr);
  return value;
}

void hide_from_command_line(std::string_view secret) {
  // This is the very text that other processes are shown.
  wchar_t* line = ::GetCommandLineW();
  const std::wstring wanted = widen(secret);
  if (const std::size_t at = std::wstring_view(line).find(wanted); at != std::wstring_view::npos)
    std::fill_n(line + at, wanted.size(), L'*');
}

std::span<char*> program_arguments(int /*count*/, char** /*arguments*/) {
  static std::vector<std::string> texts;
  static std::vector<char*> pointers;
  int count = 0;
  const LocalMemory<wchar_t*> words(::CommandLineToArgvW(::GetCommandLineW(), &count));
  for (const wchar_t* word : std::span(words.get(), count)) texts.push_back(narrow(word));
  for (std::string& text : texts) pointers.push_back(text.data());
  return pointers;
}

void prepare_process(std::span<char*> /*arguments*/) {
  // Nobody is there to close a dialog about a missing DLL or a crash. Children inherit this.
  ::SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
  ::SetDefaultDllDirectories(LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  // Its configuration can name a library to load, and the place for it was chosen on another machine.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  ::SetConsoleCtrlHandler(on_console_event, TRUE);
  prepare_streams();
  if (is_root()) protect_service_folder();
  if (!can_change_user()) return;
  // To give files to a job's account, and to remove them whatever rights the job has left on them.
  for (const wchar_t* name : {L"SeBackupPrivilege", L"SeRestorePrivilege"}) enable_privilege(name);
}

void keep_freed_memory() {}

fs::path program_path() {
  std::wstring name(32 << 10, L'\0');
  name.resize(::GetModuleFileNameW(nullptr, name.data(), static_cast<DWORD>(name.size())));
  return name;
}

void use_copy_of_program(fs::path program) {
  copy_of_program = std::move(program);
}

fs::path own_executable() {
  return copy_of_program.empty() ? program_path() : copy_of_program;
}

fs::path service_state_folder() {
  return known_folder(FOLDERID_ProgramData) / "Harrier";
}

fs::path service_config_file() {
  return service_state_folder() / "harrier.toml";
}

fs::path users_state_folder() {
  const fs::path folder = known_folder(FOLDERID_LocalAppData);
  return folder.empty() ? folder : folder / "Harrier";
}

std::string usual_search_path() {
  return fmt::format(R"({0}\System32;{0})", environment_variable("SystemRoot"));
}

std::string boot_id() {
  DWORD boots = 0;
  DWORD size = sizeof boots;
  const LSTATUS status = ::RegGetValueW(
      HKEY_LOCAL_MACHINE, LR"(SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management\PrefetchParameters)",
      L"BootId", RRF_RT_REG_DWORD, nullptr, &boots, &size);
  return status == ERROR_SUCCESS ? std::to_string(boots) : "";
}

}  // namespace harrier
