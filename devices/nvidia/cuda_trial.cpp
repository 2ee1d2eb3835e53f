#include "devices/nvidia/cuda_trial.hpp"

#include <array>

#include "base/error.hpp"
#include "base/text/encoding.hpp"
#include "devices/system.hpp"

namespace harrier::devices {
namespace {

/// Each thread stores the square of its number. The driver compiles this for whichever GPU it has.
constexpr const char* squares_ptx = R"(.version 6.0
.target sm_50
.address_size 64
.visible .entry squares(.param .u64 results) {
  .reg .u32 index, square;
  .reg .u64 place, offset;
  mov.u32 index, %tid.x;
  mul.lo.u32 square, index, index;
  ld.param.u64 place, [results];
  cvta.to.global.u64 place, place;
  mul.wide.u32 offset, index, 4;
  add.u64 place, place, offset;
  st.global.u32 [place], square;
  ret;
}
)";

class Cuda {
 public:
  explicit Cuda(void* library) : library_(library) {}

  /// Each argument must have exactly the type that NVIDIA's header gives it.
  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const {
    void* function = find_function(library_, name);
    if (function == nullptr) throw Error("libcuda has no {}", name);
    const int code = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
    if (code == 0) return;
    const char* text = nullptr;
    if (void* explain = find_function(library_, "cuGetErrorName"))
      reinterpret_cast<int (*)(int, const char**)>(explain)(code, &text);
    throw Error("{} gave error {} ({})", name, code, text != nullptr ? text : "unknown");
  }

 private:
  void* library_;
};

void compute_squares(const Cuda& cuda, int device) {
  constexpr unsigned threads = 256;
  void* const none = nullptr;
  void* context = nullptr;
  void* module = nullptr;
  void* kernel = nullptr;
  std::uint64_t memory = 0;
  std::array<std::uint32_t, threads> squares{};
  std::array<void*, 1> parameters{&memory};
  cuda.call("cuDevicePrimaryCtxRetain", &context, device);
  cuda.call("cuCtxSetCurrent", context);
  cuda.call("cuMemAlloc_v2", &memory, sizeof squares);
  cuda.call("cuModuleLoadData", &module, squares_ptx);
  cuda.call("cuModuleGetFunction", &kernel, module, "squares");
  cuda.call("cuLaunchKernel", kernel, 1U, 1U, 1U, threads, 1U, 1U, 0U, none, parameters.data(), none);
  cuda.call("cuMemcpyDtoH_v2", squares.data(), memory, sizeof squares);
  for (unsigned index = 0; index < threads; ++index) {
    if (squares.at(index) != index * index)
      throw Error("the GPU has {} for the square of {}", squares.at(index), index);
  }
}

}  // namespace

std::string try_cuda() {
  std::string why;
  void* library = load_library(nvidia_files().cuda, &why);
  if (library == nullptr) return fmt::format("missing {}", why);
  try {
    const Cuda cuda(library);
    int count = 0;
    int device = 0;
    std::array<char, 16> uuid{};
    cuda.call("cuInit", 0U);
    cuda.call("cuDeviceGetCount", &count);
    cuda.call("cuDeviceGet", &device, 0);
    cuda.call("cuDeviceGetUuid_v2", uuid.data(), device);
    compute_squares(cuda, device);
    return fmt::format("ok {} {}", count, hex_encode({uuid.data(), uuid.size()}));
  } catch (const Error& error) {
    return fmt::format("failed {}", error.what());
  }
}

}  // namespace harrier::devices
