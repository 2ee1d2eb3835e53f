// NVIDIA's management library, as far as Harrier calls it. Structures are written by byte offset.
// The folder FAKE_NVML has a folder for each GPU's index, and one for each MIG slot within that, whose files are read
// at every call. `code` is what every call for that device returns, and with `hang` none returns.

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>

namespace {

/// 1 + the GPU's index, plus 100 times (1 + the slot) for a MIG instance.
using Handle = std::uintptr_t;

enum { success = 0, not_supported = 3, not_found = 6, too_small = 7, timeout = 10, wrong_version = 25 };

std::string path_of(Handle device, const std::string& name) {
  std::string path = std::string(std::getenv("FAKE_NVML")) + '/';
  if (device != 0) path += std::to_string(device % 100 - 1) + '/';
  if (device > 100) path += std::to_string(device / 100 - 1) + '/';
  return path + name;
}

std::string text(Handle device, const std::string& name) {
  std::ostringstream all;
  all << std::ifstream(path_of(device, name)).rdbuf();
  return all.str();
}

std::uint64_t number(Handle device, const std::string& name) {
  return std::strtoull(text(device, name).c_str(), nullptr, 0);
}

int state_of(Handle device) {
  while (std::ifstream(path_of(device, "hang"))) std::this_thread::sleep_for(std::chrono::seconds(1));
  return static_cast<int>(number(device, "code"));
}

template <typename T>
void put(void* place, std::size_t offset, std::uint64_t value) {
  const auto narrow = static_cast<T>(value);
  std::memcpy(static_cast<char*>(place) + offset, &narrow, sizeof narrow);
}

int give_text(Handle device, const char* name, char* buffer, unsigned size) {
  if (const int code = state_of(device)) return code;
  const std::string value = text(device, name);
  if (value.size() >= size) return too_small;
  std::memcpy(buffer, value.c_str(), value.size() + 1);
  return success;
}

template <typename T>
int give(Handle device, const char* name, void* place) {
  if (const int code = state_of(device)) return code;
  if (text(device, name).empty()) return not_supported;
  put<T>(place, 0, number(device, name));
  return success;
}

struct EventSet {
  Handle device = 0;
  std::size_t delivered = 0;
};

}  // namespace

extern "C" {

/// Each start is noted in `starts`, if that exists.
int nvmlInit_v2() {
  if (std::ifstream(path_of(0, "starts"))) std::ofstream(path_of(0, "starts"), std::ios::app) << '.';
  return state_of(0);
}
const char* nvmlErrorString(int code) {
  return code == 15 ? "GPU is lost" : "Unknown Error";
}
int nvmlSystemGetDriverVersion(char* buffer, unsigned size) {
  return give_text(0, "driver", buffer, size);
}
int nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return give<std::int32_t>(0, "cuda", version);
}
int nvmlDeviceGetCount_v2(unsigned* count) {
  return give<std::uint32_t>(0, "count", count);
}
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* device) {
  return state_of(*device = index + 1);
}
int nvmlDeviceGetUUID(Handle device, char* buffer, unsigned size) {
  return give_text(device, "uuid", buffer, size);
}
int nvmlDeviceGetName(Handle device, char* buffer, unsigned size) {
  return give_text(device, "name", buffer, size);
}
int nvmlDeviceGetMinorNumber(Handle device, unsigned* minor) {
  return give<std::uint32_t>(device, "minor", minor);
}
int nvmlDeviceGetUtilizationRates(Handle device, void* rates) {
  return give<std::uint64_t>(device, "busy", rates);
}
int nvmlDeviceGetMaxMigDeviceCount(Handle device, unsigned* count) {
  return give<std::uint32_t>(device, "slots", count);
}
int nvmlDeviceGetGpuInstanceId(Handle device, unsigned* id) {
  return give<std::uint32_t>(device, "gi", id);
}
int nvmlDeviceGetComputeInstanceId(Handle device, unsigned* id) {
  return give<std::uint32_t>(device, "ci", id);
}

int nvmlDeviceGetHandleByUUID(const char* uuid, Handle* device) {
  for (Handle slot = 0; slot < 8; ++slot) {
    for (Handle gpu = 1; gpu <= number(0, "count"); ++gpu) {
      if (text(slot * 100 + gpu, "uuid") == uuid) return state_of(*device = slot * 100 + gpu);
    }
  }
  return not_found;
}

int nvmlDeviceGetPciInfo_v3(Handle device, void* info) {
  std::memset(info, 0, 68);
  put<std::uint32_t>(info, 20, number(device, "bus"));
  return state_of(device);
}

int nvmlDeviceGetMemoryInfo_v2(Handle device, void* memory) {
  if (*static_cast<std::uint32_t*>(memory) != 0x02000028) return wrong_version;
  put<std::uint64_t>(memory, 8, number(device, "memory"));
  put<std::uint64_t>(memory, 32, number(device, "used"));
  return state_of(device);
}

int nvmlDeviceGetCudaComputeCapability(Handle device, int* major, int* minor) {
  *major = static_cast<int>(number(device, "capability") / 10);
  *minor = static_cast<int>(number(device, "capability") % 10);
  return state_of(device);
}

int nvmlDeviceGetMigMode(Handle device, unsigned* current, unsigned* pending) {
  *current = *pending = number(device, "slots") != 0 ? 1 : 0;
  return state_of(device);
}

int nvmlDeviceGetMigDeviceHandleByIndex(Handle device, unsigned slot, Handle* instance) {
  *instance = device + Handle{100} * (slot + 1);
  return text(*instance, "uuid").empty() ? not_found : success;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Handle instance, Handle* device) {
  return state_of(*device = instance % 100);
}

int nvmlDeviceGetAttributes_v2(Handle instance, void* attributes) {
  put<std::uint32_t>(attributes, 24, number(instance, "slices"));
  put<std::uint64_t>(attributes, 32, number(instance, "memory") >> 20);
  return state_of(instance);
}

int nvmlDeviceGetTopologyCommonAncestor(Handle left, Handle right, int* level) {
  *level = number(left, "numa") == number(right, "numa") ? 40 : 50;
  return success;
}

int nvmlDeviceGetP2PStatus(Handle left, Handle right, int kind, int* status) {
  *status = kind == 2 && number(left, "island") == number(right, "island") ? 0 : 5;
  return success;
}

/// `processes` lists pids, each of which holds 1 GiB while it lives.
int nvmlDeviceGetComputeRunningProcesses_v3(Handle device, unsigned* count, void* processes) {
  std::istringstream pids(text(device, "processes"));
  std::size_t found = 0;
  for (unsigned pid = 0; pids >> pid;) {
    std::string command;
    if (!(std::ifstream("/proc/" + std::to_string(pid) + "/cmdline") >> command)) continue;
    if (found < *count) put<std::uint32_t>(processes, 24 * found, pid);
    if (found < *count) put<std::uint64_t>(processes, 24 * found + 8, 1 << 30);
    ++found;
  }
  const bool fits = found <= *count;
  *count = found;
  return fits ? state_of(device) : too_small;
}

int nvmlDeviceGetTotalEccErrors(Handle device, int type, int scope, void* count) {
  return type == 1 && scope == 0 ? give<std::uint64_t>(device, "ecc", count) : not_supported;
}

int nvmlDeviceGetGpuFabricInfo(Handle device, void* info) {
  put<std::uint32_t>(info, 16, number(device, "fabric_status"));
  return give<std::uint8_t>(device, "fabric", static_cast<char*>(info) + 24);
}

int nvmlDeviceGetPersistenceMode(Handle device, void* mode) {
  return give<std::int32_t>(device, "persistence", mode);
}

/// Only the recovery action, which is field 230.
int nvmlDeviceGetFieldValues(Handle device, int count, void* values) {
  if (count != 1 || *static_cast<std::uint32_t*>(values) != 230) return not_supported;
  put<std::int32_t>(values, 28, give<std::uint32_t>(device, "recovery", static_cast<char*>(values) + 32));
  return state_of(device);
}

int nvmlEventSetCreate(EventSet** set) {
  *set = new EventSet;
  return success;
}

/// `xids` lists the events so far; those from before the registration are lost.
int nvmlDeviceRegisterEvents(Handle device, std::uint64_t mask, EventSet* set) {
  if (mask != 0x8) return not_supported;
  *set = {device, text(device, "xids").size()};
  return success;
}

int nvmlEventSetWait_v2(EventSet* set, void* event, unsigned /*milliseconds*/) {
  const std::string all = text(set->device, "xids");
  const std::size_t end = all.find('\n', set->delivered);
  if (end == std::string::npos) return timeout;
  put<Handle>(event, 0, set->device);
  put<std::uint64_t>(event, 8, 0x8);
  put<std::uint64_t>(event, 16, std::strtoull(&all[set->delivered], nullptr, 10));
  put<std::uint64_t>(event, 24, ~std::uint64_t{0});
  set->delivered = end + 1;
  return success;
}
}
