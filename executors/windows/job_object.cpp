#include "executors/windows/job_object.hpp"

#include <algorithm>

namespace harrier::executors {

void JobObject::kill() const {
  ::TerminateJobObject(handle(), 1);
}

void JobObject::apply_limits() {
  if (!events_) {
    events_ = own_handle(::CreateIoCompletionPort(INVALID_HANDLE_VALUE, nullptr, 0, 1));
    JOBOBJECT_ASSOCIATE_COMPLETION_PORT port{nullptr, handle_of(events_)};
    ::SetInformationJobObject(handle(), JobObjectAssociateCompletionPortInformation, &port, sizeof port);
  }
  require(::SetInformationJobObject(handle(), JobObjectExtendedLimitInformation, &limits_, sizeof limits_),
          "limit a job object");
}

void JobObject::limit_memory(std::uint64_t bytes) {
  limits_.BasicLimitInformation.LimitFlags |= JOB_OBJECT_LIMIT_JOB_MEMORY;
  limits_.JobMemoryLimit = bytes;
  apply_limits();
}

void JobObject::limit_processes(int count) {
  // A step's keeper and its console do not count.
  constexpr DWORD harriers_own = 2;
  limits_.BasicLimitInformation.LimitFlags |= JOB_OBJECT_LIMIT_ACTIVE_PROCESS;
  limits_.BasicLimitInformation.ActiveProcessLimit = count + harriers_own;
  apply_limits();
}

void JobObject::limit_cpus(double cpus) {
  // The rate is in hundredths of a percent of the whole host.
  constexpr double whole_host = 10'000;
  JOBOBJECT_CPU_RATE_CONTROL_INFORMATION rate{};
  rate.ControlFlags = JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP;
  rate.CpuRate = static_cast<DWORD>(
      std::clamp(whole_host * cpus / ::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1.0, whole_host));
  require(::SetInformationJobObject(handle(), JobObjectCpuRateControlInformation, &rate, sizeof rate),
          "limit a job object's CPUs");
}

LimitHits JobObject::limit_hits() const {
  DWORD kind = 0;
  ULONG_PTR key = 0;
  OVERLAPPED* detail = nullptr;
  while (events_ && ::GetQueuedCompletionStatus(handle_of(events_), &kind, &key, &detail, 0)) {
    if (kind == JOB_OBJECT_MSG_JOB_MEMORY_LIMIT) ++hits_.killed_for_memory;
    if (kind == JOB_OBJECT_MSG_ACTIVE_PROCESS_LIMIT) ++hits_.refused_processes;
  }
  return hits_;
}

}  // namespace harrier::executors
