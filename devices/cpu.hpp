#pragma once

#include <cstdint>
#include <optional>

#include "devices/device.hpp"

namespace harrier::devices {

struct Cpu {
  std::string model;
  /// The architecture, then what builds choose their code by: `x86-64`, `avx2`; `arm64`, `sve`; `riscv64`, `rvv`.
  std::vector<std::string> labels;
};

Cpu discover_cpu(const fs::path& root);
/// `riscv_extensions` is the kernel's answer to riscv_hwprobe, if it has that call.
Cpu read_cpu(std::string_view cpuinfo, std::optional<std::uint64_t> riscv_extensions);

}  // namespace harrier::devices
