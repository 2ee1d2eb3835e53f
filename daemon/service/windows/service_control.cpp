#include <array>
#include <atomic>
#include <csignal>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/host.hpp"
#include "base/os/windows/service_folder.hpp"
#include "daemon/service/service_manager.hpp"
#include "daemon/service/windows/program_copy.hpp"

// This needs windows.h before it.
#include <winsvc.h>

namespace harrier::daemon::service {
namespace {

constexpr const wchar_t* service_name = L"Harrier";
constexpr std::string_view first_configuration =
    R"(# Harrier's configuration. `harrier reload` applies a change, and keeps the old one if this file has a mistake.
# As it stands, the service serves the runners that `harrier register` has stored.
# docs\reference.md, beside harrier.exe, describes every key. Put a path in single quotes.

# With an access token or a GitHub App, the service registers the pools below by itself.
# [github]
# url = "https://github.com/acme"
# token_file = 'C:\ProgramData\Harrier\pat'

# [[pool]]
# name = "windows"
# labels = ["win-2019-16core"]
# runners = 2
)";

const std::function<int(std::span<char*>)>* service_program = nullptr;
std::span<char*> service_arguments;
std::atomic<SERVICE_STATUS_HANDLE> status_handle = nullptr;

void report_state(DWORD state, int exit_code = 0) {
  constexpr DWORD longest_change_ms = 120'000;
  SERVICE_STATUS status{.dwServiceType = SERVICE_WIN32_OWN_PROCESS, .dwCurrentState = state};
  if (state == SERVICE_RUNNING) status.dwControlsAccepted = SERVICE_ACCEPT_STOP | SERVICE_ACCEPT_SHUTDOWN;
  if (state == SERVICE_START_PENDING || state == SERVICE_STOP_PENDING) status.dwWaitHint = longest_change_ms;
  if (exit_code != 0) status.dwWin32ExitCode = ERROR_SERVICE_SPECIFIC_ERROR;
  status.dwServiceSpecificExitCode = exit_code;
  if (status_handle != nullptr) ::SetServiceStatus(status_handle, &status);
}

DWORD WINAPI on_control(DWORD control, DWORD, void*, void*) {
  if (control == SERVICE_CONTROL_INTERROGATE) return NO_ERROR;
  if (control != SERVICE_CONTROL_STOP && control != SERVICE_CONTROL_SHUTDOWN) return ERROR_CALL_NOT_IMPLEMENTED;
  report_state(SERVICE_STOP_PENDING);
  std::raise(SIGTERM);
  return NO_ERROR;
}

/// An installer has no reliable way to ask for this.
void ask_for_restarts() {
  using Handle = std::unique_ptr<std::remove_pointer_t<SC_HANDLE>, BOOL (*)(SC_HANDLE)>;
  const auto close = [](SC_HANDLE each) { return ::CloseServiceHandle(each); };
  const Handle manager(::OpenSCManagerW(nullptr, nullptr, SC_MANAGER_CONNECT), close);
  const Handle own(::OpenServiceW(manager.get(), service_name, SERVICE_CHANGE_CONFIG | SERVICE_START), close);
  std::array<SC_ACTION, 3> actions{
      {{SC_ACTION_RESTART, 1000}, {SC_ACTION_RESTART, 10'000}, {SC_ACTION_RESTART, 60'000}}};
  SERVICE_FAILURE_ACTIONSW recovery{.dwResetPeriod = 3600, .cActions = actions.size(), .lpsaActions = actions.data()};
  SERVICE_FAILURE_ACTIONS_FLAG also_after_errors{TRUE};
  if (!::ChangeServiceConfig2W(own.get(), SERVICE_CONFIG_FAILURE_ACTIONS, &recovery))
    log_warning("Windows will not start the service again if it fails: {}", error_text(::GetLastError()));
  ::ChangeServiceConfig2W(own.get(), SERVICE_CONFIG_FAILURE_ACTIONS_FLAG, &also_after_errors);
}

void WINAPI run_service(DWORD, wchar_t**) {
  use_event_log();
  status_handle = ::RegisterServiceCtrlHandlerExW(service_name, on_control, nullptr);
  report_state(SERVICE_START_PENDING);
  int exit_code = 1;
  try {
    protect_service_folder();
    if (!is_file(service_config_file()))
      write_file(service_config_file(), replace_all(first_configuration, "\n", "\r\n"));
    use_copy_of_program(copy_program_into(service_state_folder() / "programs"));
    ask_for_restarts();
    // Not only once it is ready: a driver that is slow to answer must not fail an installation.
    report_state(SERVICE_RUNNING);
    exit_code = (*service_program)(service_arguments);
  } catch (const std::exception& error) {
    log_error("{}", error.what());
  }
  report_state(SERVICE_STOPPED, exit_code);
}

}  // namespace

int run(std::span<char*> arguments, const std::function<int(std::span<char*>)>& program) {
  if (arguments.size() < 2 || std::string_view(arguments[1]) != "service") return program(arguments);
  std::string command = "serve";
  std::wstring name = service_name;
  arguments[1] = command.data();
  service_arguments = arguments;
  service_program = &program;
  const std::array<SERVICE_TABLE_ENTRYW, 2> services{{{name.data(), run_service}, {}}};
  if (::StartServiceCtrlDispatcherW(services.data())) return 0;
  fmt::print(stderr, "harrier: only Windows itself runs `harrier service`; run `{}`, or `harrier serve`\n",
             start_command());
  return 2;
}

std::string_view start_command() {
  return "sc.exe start Harrier";
}

bool is_supervising() {
  return status_handle != nullptr;
}

void notify_ready() {
  log_info("the service is ready");
}

void notify_stopping() {
  report_state(SERVICE_STOP_PENDING);
}

// A service has neither a line of status, nor a watchdog, nor credentials, and its children outlive it.
void notify_status(std::string_view) {}

Duration watchdog_limit() {
  return {};
}

void notify_alive() {}

fs::path credential(std::string_view) {
  return {};
}

Task<> move_to_scope(int, std::string) {
  co_return;
}

}  // namespace harrier::daemon::service
