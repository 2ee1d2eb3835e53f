#include "base/os/process.hpp"

#include <process.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/host.hpp"
#include "base/os/windows/launch.hpp"
#include "base/os/windows/security.hpp"

namespace harrier {
namespace {

/// In place of a process's number, for what split_off() makes.
constexpr ProcessId own_thread = -1;

unsigned __stdcall run_split_off(void* body) {
  const std::unique_ptr<Task<int>> task(static_cast<Task<int>*>(body));
  try {
    return run_loop(std::move(*task));
  } catch (const std::exception& error) {
    log_error("{}", error.what());
  }
  // Whoever waits for its answer would wait for ever.
  std::_Exit(1);
}

std::string expand_variables(std::string_view text) {
  std::wstring expanded(32 << 10, L'\0');
  ::ExpandEnvironmentStringsW(widen(text).c_str(), expanded.data(), static_cast<DWORD>(expanded.size()));
  return narrow(expanded.substr(0, expanded.find(L'\0')));
}

fs::path as_on_disk(const fs::path& file) {
  WIN32_FIND_DATAW entry{};
  HANDLE search = ::FindFirstFileW(native_path(file).c_str(), &entry);
  if (search == INVALID_HANDLE_VALUE) return file;
  ::FindClose(search);
  return file.parent_path() / entry.cFileName;
}

/// As on the official runner, the first by name wins, and not the first in PATHEXT.
std::vector<std::string> extensions_to_try(std::string_view name) {
  const std::string named = environment_variable("PATHEXT");
  std::vector<std::string> extensions =
      split_list(named.empty() ? ".com;.exe;.bat;.cmd;.vbs;.vbe;.js;.jse;.wsf;.wsh" : named, ";");
  if (std::ranges::any_of(extensions, [name](const std::string& each) { return iends_with(name, each); })) return {""};
  std::ranges::sort(extensions, IgnoreCaseLess());
  return extensions;
}

}  // namespace

Process Process::spawn(const Loop& loop, const ProcessSpec& spec) {
  // The child would get the process's account, and not the one that this thread acts as.
  if (thread_token()) throw Error("cannot start {} as the job's account outside a step", spec.program.string());
  ProcessSpec whole = spec;
  // Windows itself would look in the current folder first.
  if (!spec.program.has_parent_path()) {
    const std::optional<fs::path> found = find_program(spec.program.string() + ".exe", environment_variable("PATH"));
    if (!found) throw_win32("start " + spec.program.string(), ERROR_FILE_NOT_FOUND);
    whole.program = *found;
  }
  Fd group = spec.new_session ? create_job_object(false) : Fd();
  Launched child = launch(whole, {.job = group ? handle_of(group) : nullptr, .own_console = spec.new_session});
  if (!child.process) throw_win32("start " + spec.program.string(), child.error);
  return {loop, child.pid, std::move(child.process), std::move(group)};
}

Process Process::split_off(const Loop& loop, Fd channel, const std::function<Task<int>(Fd)>& body) {
  auto task = std::make_unique<Task<int>>(body(std::move(channel)));
  Fd thread = own_handle(::ULongToHandle(::_beginthreadex(nullptr, 0, run_split_off, task.get(), 0, nullptr)));
  if (!thread) throw_errno("start a thread");
  std::ignore = task.release();
  return {loop, own_thread, std::move(thread), {}};
}

Process::~Process() {
  if (pid_ == 0 || exit_code_) return;
  signal(SIGTERM);
  ::WaitForSingleObject(handle_of(pidfd_.get()), INFINITE);
}

void Process::signal(int /*number*/) const {
  if (pid_ != 0 && pid_ != own_thread) ::TerminateProcess(handle_of(pidfd_.get()), 1);
}

bool Process::has_ended() {
  HANDLE handle = handle_of(pidfd_.get());
  if (exit_code_ || ::WaitForSingleObject(handle, 0) != WAIT_OBJECT_0) return exit_code_.has_value();
  DWORD code = 0;
  require(pid_ == own_thread ? ::GetExitCodeThread(handle, &code) : ::GetExitCodeProcess(handle, &code),
          "wait for a child process");
  exit_code_ = static_cast<int>(code);
  return true;
}

Task<int> Process::wait() {
  while (!has_ended()) co_await wait_for_handle(handle_of(pidfd_.get()));
  co_return exit_code_.value();
}

Task<> Process::kill_and_wait() {
  if (pid_ == 0 || exit_code_) co_return;
  if (group_) ::TerminateJobObject(handle_of(group_), 1);
  signal(SIGTERM);
  const std::optional<int> ended = co_await with_timeout(wait(), std::chrono::seconds(1));
  if (!ended) abandon();
}

// A worker holds the job object of its steps, which end with it.
void kill_group(ProcessId leader) {
  const Fd process = own_handle(::OpenProcess(PROCESS_TERMINATE, FALSE, leader));
  if (process) ::TerminateProcess(handle_of(process), 1);
}

ProcessSpec shell_command(const std::string& line) {
  const fs::path windows = environment_variable("SystemRoot");
  return {.program = windows / R"(System32\cmd.exe)",
          .arguments = {"cmd"},
          .argument_line = fmt::format("/D /S /C \"{}\"", line),
          .directory = windows.root_path()};
}

std::optional<fs::path> find_program(std::string_view name, std::string_view search_path) {
  if (fs::path whole = name; whole.is_absolute() && is_file(whole)) return whole;
  const std::vector<std::string> extensions = extensions_to_try(name);
  for (const std::string& folder : split_list(search_path, ";")) {
    const fs::path stem = fs::path(expand_variables(folder)) / name;
    for (const std::string& extension : extensions) {
      if (fs::path candidate = stem.string() + extension; is_file(candidate))
        return extension.empty() ? as_on_disk(candidate) : candidate;
    }
  }
  return std::nullopt;
}

}  // namespace harrier
