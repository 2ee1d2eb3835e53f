#include "executors/windows/limit_trials.hpp"

#include "base/os/host.hpp"
#include "executors/host.hpp"
#include "executors/windows/job_object.hpp"

namespace harrier::executors {
namespace {

constexpr std::uint64_t trial_memory = 64 << 20;
constexpr double trial_cpus = 0.1;
constexpr DWORD trial_time_ms = 20'000;

Launched start_trial(std::string kind, HANDLE job = nullptr) {
  return launch({.program = own_executable(), .arguments = {"harrier", std::string(trial_flag), std::move(kind)}},
                {.job = job});
}

bool is_throttled() {
  constexpr Duration length = std::chrono::seconds(2);
  for (const auto start = SteadyClock::now(); elapsed_since(start) < length;) {
  }
  FILETIME ignored{};
  FILETIME in_kernel{};
  FILETIME in_program{};
  ::GetProcessTimes(::GetCurrentProcess(), &ignored, &ignored, &in_kernel, &in_program);
  constexpr DWORD ticks_in_millisecond = 10'000;
  return Duration((in_kernel.dwLowDateTime + in_program.dwLowDateTime) / ticks_in_millisecond) <
         3 * trial_cpus * length;
}

bool is_refused_a_process() {
  for (int count = 0; count < 5; ++count) {
    if (!start_trial("idle").process) return true;
  }
  return false;
}

std::string try_limit(const std::string& kind, const std::function<void(JobObject&)>& set) {
  try {
    JobObject job;
    set(job);
    const Launched child = start_trial(kind, job.handle());
    if (!child.process) throw_win32("start a process in a job object", child.error);
    DWORD exit_code = 1;
    ::WaitForSingleObject(handle_of(child.process), trial_time_ms);
    ::GetExitCodeProcess(handle_of(child.process), &exit_code);
    return exit_code == 0 ? "works" : "a process went past it";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

int run_trial(std::string_view kind) {
  if (kind == "memory")
    return ::VirtualAlloc(nullptr, 2 * trial_memory, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE) == nullptr ? 0 : 1;
  if (kind == "processes") return is_refused_a_process() ? 0 : 1;
  if (kind == "cpus") return is_throttled() ? 0 : 1;
  ::Sleep(trial_time_ms);
  return 0;
}

Task<StringMap> try_isolation(fs::path /*scratch_parent*/) {
  StringMap results;
  Task<> trying = run_blocking([&results](const std::stop_token&) {
    results["memory"] = try_limit("memory", [](JobObject& job) { job.limit_memory(trial_memory); });
    results["processes"] = try_limit("processes", [](JobObject& job) { job.limit_processes(1); });
    results["cpus"] = try_limit("cpus", [](JobObject& job) { job.limit_cpus(trial_cpus); });
  });
  co_await std::move(trying);
  co_return results;
}

}  // namespace harrier::executors
