#include "devices/nvidia/nvml.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/encoding.hpp"
#include "devices/system.hpp"

namespace harrier::devices {

Nvml::Nvml(const std::string& library, Listener listener)
    : listener_(std::move(listener)), library_(load_library(library.empty() ? nvidia_files().nvml : library)) {
  if (library_ != nullptr) status_ = call("Init_v2");
}

void* Nvml::find(const char* name) const {
  return library_ != nullptr ? find_function(library_, fmt::format("nvml{}", name).c_str()) : nullptr;
}

std::string Nvml::describe_output(const void* bytes, std::size_t size) {
  return '=' + hex_encode({static_cast<const char*>(bytes), size});
}

std::string Nvml::explain(int code) const {
  void* function = find("ErrorString");
  const char* text = function != nullptr ? reinterpret_cast<const char* (*)(int)>(function)(code) : nullptr;
  return fmt::format("NVML error {}{}{}", code, text != nullptr ? ": " : "", text != nullptr ? text : "");
}

bool Nvml::is_fault(int code) {
  // Power, interrupts, lost, needs a reset, not found, unknown.
  constexpr std::array faults{8, 11, 15, 16, 28, 999};
  return std::ranges::count(faults, code) != 0;
}

}  // namespace harrier::devices
