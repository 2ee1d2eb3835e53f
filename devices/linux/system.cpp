#include "devices/system.hpp"

#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

#include "base/os/host.hpp"
#include "devices/pci.hpp"

namespace harrier::devices {

Node Node::at(const fs::path& root, const fs::path& name) {
  Node node{.path = root / name.relative_path(), .name = name};
  struct stat status{};
  if (::stat(node.path.c_str(), &status) != 0) return node;
  node.group = status.st_gid;
  node.mode = status.st_mode;
  if (!S_ISCHR(status.st_mode) && !S_ISBLK(status.st_mode)) return node;
  node.type = S_ISCHR(status.st_mode) ? 'c' : 'b';
  node.major_number = major(status.st_rdev);
  node.minor_number = minor(status.st_rdev);
  return node;
}

std::string own_cpu_info() {
  return read_attribute("/proc/cpuinfo");
}

std::optional<std::uint64_t> ask_for_riscv_extensions() {
  constexpr long hwprobe = 258;
  constexpr std::int64_t extensions_key = 4;
  struct {
    std::int64_t key = extensions_key;
    std::uint64_t value = 0;
  } pair;
  if (architecture() != "RISCV64" || ::syscall(hwprobe, &pair, 1, 0, nullptr, 0) != 0 || pair.key < 0) return {};
  return pair.value;
}

bool can_open_node(const Node& node, bool for_writing) {
  return ::access(node.path.c_str(), for_writing ? R_OK | W_OK : R_OK) == 0;
}

const NvidiaFiles& nvidia_files() {
  static constexpr NvidiaFiles files{"libnvidia-ml.so.1", "libcuda.so.1", "run `modprobe nvidia`", "`dmesg`"};
  return files;
}

bool has_nvidia_signs(const fs::path& root) {
  const auto is_gpu = [](const fs::path& folder) { return read_attribute(folder / "class").starts_with("0x03"); };
  return is_folder(root / "proc/driver/nvidia") || is_file(root / "etc/nv_tegra_release") ||
         Node::at(root, "/dev/dxg").exists() || std::ranges::any_of(pci_devices_of(root, "0x10de"), is_gpu);
}

void* load_library(const std::string& name, std::string* why) {
  void* library = ::dlopen(name.c_str(), RTLD_LAZY);
  if (library == nullptr && why != nullptr) *why = ::dlerror();
  return library;
}

void* find_function(void* library, const char* name) {
  return ::dlsym(library, name);
}

std::string program_name_of(int pid) {
  return read_attribute("/proc/" + std::to_string(pid) + "/comm");
}

bool is_desktop_process(int /*pid*/) {
  return false;
}

}  // namespace harrier::devices
