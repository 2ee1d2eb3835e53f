#include "executors/helper_image.hpp"

// The compiler runs in the build folder, where the helper has just been linked.
asm(R"(
  .pushsection .rodata
  .global harrier_helper_begin, harrier_helper_end, harrier_shim_end
  .hidden harrier_helper_begin, harrier_helper_end, harrier_shim_end
harrier_helper_begin:
  .incbin "harrier-step"
harrier_helper_end:
  .incbin "harrier-shim.so"
harrier_shim_end:
  .popsection
)");

extern "C" const char harrier_helper_begin[];
extern "C" const char harrier_helper_end[];
extern "C" const char harrier_shim_end[];

namespace harrier::executors {

std::string_view helper_image() {
  return {harrier_helper_begin, harrier_helper_end};
}

std::string_view shim_image() {
  return {harrier_helper_end, harrier_shim_end};
}

}  // namespace harrier::executors
