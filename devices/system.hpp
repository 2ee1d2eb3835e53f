#pragma once

#include "devices/device.hpp"

// What the devices need of the operating system, which has a side in a folder of its own. So has Node::at().
namespace harrier::devices {

/// In the form of /proc/cpuinfo.
std::string own_cpu_info();
/// Nothing on another processor, or from a kernel that cannot tell.
std::optional<std::uint64_t> ask_for_riscv_extensions();

/// The device cgroup is asked too, and no driver is.
bool can_open_node(const Node& node, bool for_writing);

struct NvidiaFiles {
  const char* nvml;
  const char* cuda;
  /// What to do about a driver that is not loaded, and where it says what is wrong.
  const char* how_to_load;
  const char* where_it_logs;
};
const NvidiaFiles& nvidia_files();
/// Whether NVIDIA's driver or a GPU of theirs is there. It calls no driver.
bool has_nvidia_signs(const fs::path& root);

/// For good. Null on failure, with the reason in `why` if that is set.
void* load_library(const std::string& name, std::string* why = nullptr);
void* find_function(void* library, const char* name);

/// Empty if that cannot be told.
std::string program_name_of(int pid);
/// Windows lists each program that draws on a GPU as one that computes on it.
bool is_desktop_process(int pid);

}  // namespace harrier::devices
