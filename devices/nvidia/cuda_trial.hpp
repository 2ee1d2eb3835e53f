#pragma once

#include <string>

namespace harrier::devices {

/// Runs a small kernel, through the driver's own library, on the first GPU that CUDA shows, and checks its result.
/// It may hang, so only a probe process calls it. Returns one line: "ok COUNT UUID" with the number of GPUs that CUDA
/// shows, "missing WHY" without the library, or "failed WHY".
std::string try_cuda();

}  // namespace harrier::devices
