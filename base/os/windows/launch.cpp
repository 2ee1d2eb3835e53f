#include "base/os/windows/launch.hpp"

#include <algorithm>

#include "base/os/descriptors.hpp"
#include "base/os/host.hpp"
#include "base/os/variables.hpp"
#include "base/os/windows/files.hpp"
#include "base/text/command_line.hpp"
#include "base/text/unicode.hpp"

namespace harrier {
namespace {

std::wstring environment_block(StringMap environment) {
  // No program can use the network without it.
  Variables(&environment).offer("SystemRoot", environment_variable("SystemRoot"));
  // Windows wants them in order, whatever their letter case.
  std::map<std::wstring, std::wstring> sorted;
  for (const auto& [name, value] : environment) {
    const std::string entry = (name == "PATH" ? "Path" : name) + '=' + value;
    if (!name.empty()) sorted[widen(to_upper_unicode(name))] = widen(entry.substr(0, entry.find('\0')));
  }
  std::wstring block;
  for (const auto& [name, entry] : sorted) block.append(entry).push_back(L'\0');
  return block + L'\0';
}

std::wstring command_line_of(const ProcessSpec& spec) {
  const std::vector<std::string> rest(spec.arguments.begin() + (spec.arguments.empty() ? 0 : 1), spec.arguments.end());
  const std::string line = spec.argument_line.empty() ? join_arguments(rest) : spec.argument_line;
  return L'"' + spec.program.native() + L'"' + (line.empty() ? L"" : L' ' + widen(line));
}

std::vector<Fd> copies_for_child(std::vector<int> descriptors) {
  descriptors.resize(std::max<std::size_t>(3, descriptors.size()), -1);
  std::vector<Fd> copies;
  for (const int number : descriptors) {
    Fd copy = number < 0 ? open_file(platform().null_device, GENERIC_READ | GENERIC_WRITE, OPEN_EXISTING)
                         : copy_of_descriptor(number);
    require(copy && ::SetHandleInformation(handle_of(copy), HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT),
            "pass a file to a child process");
    copies.push_back(std::move(copy));
  }
  return copies;
}

class Attributes {
 public:
  Attributes() {
    SIZE_T size = 0;
    ::InitializeProcThreadAttributeList(nullptr, most, 0, &size);
    memory_.resize(size);
    require(::InitializeProcThreadAttributeList(get(), most, 0, &size), "prepare a child process");
  }
  Attributes(const Attributes&) = delete;
  ~Attributes() { ::DeleteProcThreadAttributeList(get()); }

  LPPROC_THREAD_ATTRIBUTE_LIST get() { return reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(memory_.data()); }
  /// The handles must stay where they are.
  void set(DWORD_PTR name, std::span<HANDLE> handles) {
    require(::UpdateProcThreadAttribute(get(), 0, name, static_cast<void*>(handles.data()), handles.size_bytes(),
                                        nullptr, nullptr),
            "prepare a child process");
  }

 private:
  static constexpr DWORD most = 2;
  std::vector<char> memory_;
};

}  // namespace

Launched launch(const ProcessSpec& spec, const LaunchOptions& options) {
  constexpr DWORD_PTR job_list_attribute = 0x2000D;
  const std::vector<Fd> copies = copies_for_child(spec.descriptors);
  std::vector<HANDLE> handles;
  for (const Fd& copy : copies) handles.push_back(handle_of(copy));
  StringMap variables = spec.environment;
  variables.erase(fourth_descriptor_variable);
  if (copies.size() == standard_descriptors)
    variables[fourth_descriptor_variable] = std::to_string(copies.back().get());

  Attributes attributes;
  HANDLE job = options.job;
  attributes.set(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, handles);
  if (job != nullptr) attributes.set(job_list_attribute, {&job, 1});
  // An empty name has Windows make a desktop for the account's logon, since it may not use the service's.
  std::wstring own_desktop;
  STARTUPINFOEXW start{{.cb = sizeof(start),
                        .lpDesktop = options.token != nullptr ? own_desktop.data() : nullptr,
                        .dwFlags = STARTF_USESTDHANDLES,
                        .hStdInput = handles[0],
                        .hStdOutput = handles[1],
                        .hStdError = handles[2]},
                       attributes.get()};

  std::wstring line = command_line_of(spec);
  std::wstring environment = environment_block(std::move(variables));
  const DWORD flags =
      EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT | (options.own_console ? CREATE_NO_WINDOW : 0);
  const wchar_t* directory = spec.directory.empty() ? nullptr : spec.directory.c_str();
  PROCESS_INFORMATION child{};
  const bool started = options.token != nullptr
                           ? ::CreateProcessAsUserW(options.token, nullptr, line.data(), nullptr, nullptr, TRUE, flags,
                                                    environment.data(), directory, &start.StartupInfo, &child)
                           : ::CreateProcessW(nullptr, line.data(), nullptr, nullptr, TRUE, flags, environment.data(),
                                              directory, &start.StartupInfo, &child);
  if (!started) return {.error = ::GetLastError()};
  ::CloseHandle(child.hThread);
  return {own_handle(child.hProcess), static_cast<ProcessId>(child.dwProcessId)};
}

Fd create_job_object(bool kills_on_close) {
  Fd job = own_handle(::CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  if (kills_on_close) limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
  require(job && ::SetInformationJobObject(handle_of(job), JobObjectExtendedLimitInformation, &limits, sizeof limits),
          "create a job object");
  return job;
}

std::vector<ProcessId> processes_in(const Fd& job) {
  // The list's two counts take the room of one entry.
  std::vector<ULONG_PTR> block(1 + 4096);
  auto* list = reinterpret_cast<JOBOBJECT_BASIC_PROCESS_ID_LIST*>(block.data());
  ::QueryInformationJobObject(handle_of(job), JobObjectBasicProcessIdList, list,
                              static_cast<DWORD>(block.size() * sizeof block[0]), nullptr);
  std::vector<ProcessId> found;
  for (DWORD at = 0; at < list->NumberOfProcessIdsInList; ++at) found.push_back(static_cast<ProcessId>(block[1 + at]));
  return found;
}

fs::path program_of(ProcessId pid) {
  const Fd process = own_handle(::OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, pid));
  std::wstring name(32 << 10, L'\0');
  auto size = static_cast<DWORD>(name.size());
  return process && ::QueryFullProcessImageNameW(handle_of(process), 0, name.data(), &size) ? name.substr(0, size)
                                                                                            : L"";
}

}  // namespace harrier
