// NVIDIA's CUDA driver, as far as `harrier doctor` calls it. It shows the GPU in NVIDIA_VISIBLE_DEVICES, and has the
// fault that FAKE_CUDA names.

#include <cstdint>
#include <cstdlib>
#include <string>

namespace {

bool has_fault(const std::string& name) {
  const char* fault = std::getenv("FAKE_CUDA");
  return fault != nullptr && name == fault;
}

}  // namespace

extern "C" {

int cuInit() {
  return has_fault("init") ? 802 : 0;
}

int cuDeviceGetCount(int* count) {
  *count = has_fault("count") ? 2 : 1;
  return 0;
}

int cuDeviceGetUuid_v2(unsigned char* uuid) {
  std::string digits = std::getenv("NVIDIA_VISIBLE_DEVICES") + std::string("GPU").size();
  std::erase(digits, '-');
  for (std::size_t at = 0; at < 16; ++at) uuid[at] = std::stoi(digits.substr(2 * at, 2), nullptr, 16);
  return 0;
}

int cuMemcpyDtoH_v2(std::uint32_t* squares, std::uint64_t /*memory*/, std::size_t bytes) {
  for (std::uint32_t at = 0; at < bytes / 4; ++at) squares[at] = at == 7 && has_fault("square") ? 0 : at * at;
  return 0;
}

#define SUCCEEDS(name) \
  int name() {         \
    return 0;          \
  }
SUCCEEDS(cuDeviceGet)
SUCCEEDS(cuDevicePrimaryCtxRetain)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuMemAlloc_v2)
SUCCEEDS(cuModuleLoadData)
SUCCEEDS(cuModuleGetFunction)
SUCCEEDS(cuLaunchKernel)
}
