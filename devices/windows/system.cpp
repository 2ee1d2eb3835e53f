#include "devices/system.hpp"

#include <intrin.h>

#include <array>
#include <cstring>

#include "base/os/host.hpp"
#include "base/os/windows/launch.hpp"

namespace harrier::devices {
namespace {

/// EAX, EBX, ECX and EDX.
std::array<int, 4> ask_processor(unsigned leaf) {
  std::array<int, 4> registers{};
  __cpuidex(registers.data(), static_cast<int>(leaf), 0);
  return registers;
}

std::string processor_model() {
  std::array<char, 49> name{};
  for (std::size_t part = 0; part < 3; ++part)
    std::memcpy(&name.at(16 * part), ask_processor(0x80000002 + part).data(), 16);
  return name.data();
}

}  // namespace

// Windows has no device nodes.
Node Node::at(const fs::path& root, const fs::path& name) {
  return {.path = root / name.relative_path(), .name = name};
}

bool can_open_node(const Node&, bool) {
  return true;
}

std::string own_cpu_info() {
  struct Feature {
    const char* name;
    unsigned leaf;
    std::size_t in_register;
    int bit;
    /// Of the registers that Windows must save for it.
    int state_bit;
  };
  constexpr std::array<Feature, 8> features{{{"avx", 1, 2, 28, 2},
                                             {"avx2", 7, 1, 5, 2},
                                             {"avx512f", 7, 1, 16, 7},
                                             {"avx512dq", 7, 1, 17, 7},
                                             {"avx512cd", 7, 1, 28, 7},
                                             {"avx512bw", 7, 1, 30, 7},
                                             {"avx512vl", 7, 1, 31, 7},
                                             {"amx_tile", 7, 3, 24, 18}}};
  std::string info = "model name: " + processor_model() + "\nflags:";
  for (const Feature& each : features) {
    const bool is_saved = (::GetEnabledXStateFeatures() >> each.state_bit & 1) != 0;
    if (is_saved && (ask_processor(each.leaf).at(each.in_register) >> each.bit & 1) != 0)
      info.append(" ").append(each.name);
  }
  return info;
}

std::optional<std::uint64_t> ask_for_riscv_extensions() {
  return std::nullopt;
}

const NvidiaFiles& nvidia_files() {
  static constexpr NvidiaFiles files{"nvml.dll", "nvcuda.dll", "enable the GPU in Device Manager",
                                     "the System event log"};
  return files;
}

bool has_nvidia_signs(const fs::path& /*root*/) {
  return is_file(fs::path(environment_variable("SystemRoot")) / "System32" / nvidia_files().nvml);
}

void* load_library(const std::string& name, std::string* why) {
  // Neither PATH nor the current folder is searched.
  HMODULE library = ::LoadLibraryExW(widen(name).c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  if (const DWORD error = ::GetLastError(); library == nullptr && why != nullptr)
    *why = name + ": " + error_text(error);
  return library;
}

void* find_function(void* library, const char* name) {
  return reinterpret_cast<void*>(::GetProcAddress(static_cast<HMODULE>(library), name));
}

std::string program_name_of(int pid) {
  return program_of(pid).filename().string();
}

bool is_desktop_process(int pid) {
  constexpr int kernel = 4;
  // Services, and so their jobs, are in session 0.
  DWORD session = 0;
  return pid == kernel || (::ProcessIdToSessionId(pid, &session) && session != 0);
}

}  // namespace harrier::devices
