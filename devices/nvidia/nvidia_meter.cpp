#include "devices/nvidia/nvidia_meter.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "devices/nvidia/nvidia.hpp"

namespace harrier::devices {

NvidiaMeter::NvidiaMeter(const Nvml* nvml, Device device, bool lacks_fabric_manager)
    : nvml_(*nvml),
      device_(std::move(device)),
      lacks_fabric_manager_(lacks_fabric_manager),
      lookup_code_(nvml->status()) {
  if (lookup_code_ != Nvml::success) return;
  lookup_code_ = nvml_.call("DeviceGetHandleByUUID", device_.id.c_str(), &handle_);
  gpu_ = handle_;
  if (device_.is_slice && lookup_code_ == Nvml::success)
    nvml_.call("DeviceGetDeviceHandleFromMigDeviceHandle", handle_, &gpu_);
}

void NvidiaMeter::listen_for_errors() {
  constexpr std::uint64_t xid_events = 0x8;
  if (lookup_code_ != Nvml::success || nvml_.call("EventSetCreate", &events_) != Nvml::success ||
      nvml_.call("DeviceRegisterEvents", gpu_, xid_events, events_) != Nvml::success) {
    events_ = nullptr;
  }
}

bool NvidiaMeter::succeeded(int code, Reading& reading) const {
  if (Nvml::is_fault(code) && reading.fault.empty()) reading.fault = nvml_.explain(code);
  return code == Nvml::success;
}

Reading NvidiaMeter::read() const {
  constexpr std::size_t most_events = 100;
  constexpr std::uint32_t no_instance = 0xffffffff;
  if (nvml_.status() != Nvml::success) return {.fault = explain_driver_fault(nvml_)};
  if (lookup_code_ != Nvml::success) return {.fault = nvml_.explain(lookup_code_)};
  Reading reading;
  // The older call counts what the driver reserves as used, so it cannot tell an empty device.
  if (Nvml::MemoryV2 memory; succeeded(nvml_.call("DeviceGetMemoryInfo_v2", handle_, &memory), reading))
    reading.memory_used_bytes = static_cast<std::int64_t>(memory.used);
  if (Nvml::Utilisation use{}; succeeded(nvml_.call("DeviceGetUtilizationRates", handle_, &use), reading))
    reading.utilisation = static_cast<int>(use.gpu);
  if (unsigned degrees = 0; nvml_.call("DeviceGetTemperature", gpu_, 0, &degrees) == Nvml::success)
    reading.temperature_celsius = static_cast<int>(degrees);
  read_holders(reading);
  read_health(reading);

  unsigned instance = no_instance;
  if (device_.is_slice) nvml_.call("DeviceGetGpuInstanceId", handle_, &instance);
  Nvml::EventData event{};
  for (std::size_t count = 0; events_ != nullptr && count < most_events; ++count) {
    if (nvml_.call("EventSetWait_v2", events_, &event, 0U) != Nvml::success) break;
    if (instance == no_instance || event.gpu_instance == no_instance || event.gpu_instance == instance)
      reading.xids.push_back(static_cast<int>(event.data));
  }
  return reading;
}

void NvidiaMeter::read_holders(Reading& reading) const {
  constexpr unsigned spare_places = 64;
  constexpr std::uint64_t unknown_memory = ~std::uint64_t{0};
  for (const std::string kind : {"Compute", "Graphics", "MPSCompute"}) {
    std::vector<Nvml::ProcessInfo> processes;
    unsigned count = 0;
    int code = Nvml::buffer_too_small;
    // The list may grow between two calls.
    for (int attempt = 0; attempt < 4 && code == Nvml::buffer_too_small; ++attempt) {
      processes.resize(count += spare_places);
      code = nvml_.call(("DeviceGet" + kind + "RunningProcesses_v3").c_str(), handle_, &count, processes.data());
      if (code == Nvml::function_missing)
        code = nvml_.call(("DeviceGet" + kind + "RunningProcesses_v2").c_str(), handle_, &count, processes.data());
    }
    processes.resize(succeeded(code, reading) ? count : 0);
    for (const Nvml::ProcessInfo& process : processes) {
      const auto pid = static_cast<int>(process.pid);
      if (std::ranges::count(reading.holders, pid, &Holder::pid) == 0)
        reading.holders.push_back({.pid = pid, .memory_bytes = process.memory == unknown_memory ? 0 : process.memory});
    }
  }
}

/// With any of these, CUDA fails with its error 802.
std::string NvidiaMeter::fabric_fault() const {
  constexpr int still_joining = 2;
  constexpr int completed = 3;
  constexpr std::string_view fix = "start nvidia-fabricmanager, of the driver's version";
  Nvml::FabricInfo fabric{};
  if (nvml_.call("DeviceGetGpuFabricInfo", gpu_, &fabric) != Nvml::success) fabric = {};
  if (fabric.state == still_joining || fabric.state == completed) {
    // A MIG instance uses no NVLink.
    if (device_.is_slice) return {};
    if (fabric.state == still_joining) return fmt::format("it has not joined the NVLink fabric; {}", fix);
    const auto status = static_cast<int>(fabric.status);
    if (status == Nvml::success || status == Nvml::not_supported) return {};
    return fmt::format("it failed to join the NVLink fabric ({}); see the log of nvidia-fabricmanager",
                       nvml_.explain(status));
  }
  // GPUs before Hopper report no state, though they need the manager as much.
  return lacks_fabric_manager_ ? fmt::format("the host has NVSwitches and runs no Fabric Manager; {}", fix) : "";
}

void NvidiaMeter::read_health(Reading& reading) const {
  constexpr int uncorrected = 1;
  constexpr int since_driver_load = 0;
  constexpr std::uint32_t recovery_action = 230;
  constexpr int compute_prohibited = 2;
  if (std::uint64_t errors = 0;
      succeeded(nvml_.call("DeviceGetTotalEccErrors", gpu_, uncorrected, since_driver_load, &errors), reading)) {
    reading.uncorrected_errors = static_cast<std::int64_t>(errors);
  }
  unsigned unused = 0;
  unsigned failed = 0;
  if (succeeded(nvml_.call("DeviceGetRemappedRows", gpu_, &unused, &unused, &unused, &failed), reading) && failed != 0)
    reading.fault = "a faulty memory row could not be remapped";
  Nvml::FieldValue action{.id = recovery_action};
  if (nvml_.call("DeviceGetFieldValues", gpu_, 1, &action) == Nvml::success && action.code == Nvml::success &&
      action.value != 0)
    reading.fault = action.value == 2 ? "the driver asks for a reboot" : "the driver asks for a reset";
  if (reading.fault.empty()) reading.fault = fabric_fault();
  if (int mode = 0; nvml_.call("DeviceGetComputeMode", gpu_, &mode) == Nvml::success && mode == compute_prohibited)
    reading.fault = "its compute mode is 'prohibited'; run `nvidia-smi -c DEFAULT`";
}

}  // namespace harrier::devices
