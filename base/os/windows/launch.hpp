#pragma once

#include "base/os/process.hpp"
#include "base/os/windows/win32.hpp"

namespace harrier {

struct LaunchOptions {
  /// Each is unset to leave it as this process has it. The child is in the job object before it runs.
  HANDLE token = nullptr;
  HANDLE job = nullptr;
  /// A console with no window, which no Ctrl-C of this process's reaches.
  bool own_console = false;
};

struct Launched {
  /// No descriptor if it failed.
  Fd process;
  ProcessId pid = 0;
  DWORD error = ERROR_SUCCESS;
};

/// The one place where a process is made. It gets no handle but `spec.descriptors`. `spec.program` is a whole path.
Launched launch(const ProcessSpec& spec, const LaunchOptions& options);

/// Throws Error. With `kills_on_close`, its processes end with its last handle.
Fd create_job_object(bool kills_on_close);
/// Those that are still there.
std::vector<ProcessId> processes_in(const Fd& job);
/// Empty if that cannot be told.
fs::path program_of(ProcessId pid);

}  // namespace harrier
