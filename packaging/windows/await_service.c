// An action of the MSI: waits until the stopped service's process is gone, and so no longer holds its files.
// Windows Installer gives a service 30 seconds, and Wine's does not wait at all.
#include <windows.h>

enum { patience_ms = 120000 };

__declspec(dllexport) UINT await_service(unsigned long installation) {
  (void)installation;
  SC_HANDLE manager = OpenSCManagerW(NULL, NULL, SC_MANAGER_CONNECT);
  SC_HANDLE service = manager ? OpenServiceW(manager, L"Harrier", SERVICE_QUERY_STATUS) : NULL;
  SERVICE_STATUS_PROCESS status;
  DWORD size;
  if (service && QueryServiceStatusEx(service, SC_STATUS_PROCESS_INFO, (BYTE*)&status, sizeof status, &size)) {
    HANDLE process = OpenProcess(SYNCHRONIZE, FALSE, status.dwProcessId);
    if (process) {
      WaitForSingleObject(process, patience_ms);
      CloseHandle(process);
    }
  }
  if (service) CloseServiceHandle(service);
  if (manager) CloseServiceHandle(manager);
  return ERROR_SUCCESS;
}
