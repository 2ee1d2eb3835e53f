#include "container/requests/nvidia_support.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.hpp"
#include "base/os/host.hpp"
#include "base/os/process.hpp"
#include "base/text/json.hpp"
#include "container/requests/request_fields.hpp"

namespace harrier::container {
namespace {

/// The text of the engine's CDI specifications.
std::string cdi_catalogue(const Json& info) {
  std::string text;
  for (const std::string& folder : json_strings(info, "CDISpecDirs")) {
    for (const fs::path& file : list_folder(folder)) {
      try {
        if (file.extension() == ".json" || file.extension() == ".yaml") text += read_file(file);
      } catch (const Error&) {
        continue;
      }
    }
  }
  return text;
}

std::string multiarch_folder() {
  const std::string_view machine = architecture() == "ARM64"     ? "aarch64"
                                   : architecture() == "RISCV64" ? "riscv64"
                                                                 : "x86_64";
  return fmt::format("usr/lib/{}-linux-gnu", machine);
}

/// By each name that programs open them under: the links beside a library include its SONAME.
std::map<std::string, fs::path> find_libraries(const fs::path& root, std::string_view version) {
  const std::string multiarch = multiarch_folder();
  const std::string suffix = fmt::format(".so.{}", version);
  std::map<std::string, fs::path> found;
  for (const std::string& folder : {multiarch, multiarch + "/nvidia/current", std::string("usr/lib64"),
                                    std::string("usr/local/nvidia/lib64"), std::string("usr/lib")}) {
    for (const fs::path& entry : list_folder(root / folder)) {
      const std::string name = entry.filename().string();
      if (!name.starts_with("libcuda") && !name.starts_with("libnv") && !contains(name, "_nvidia.so")) continue;
      std::error_code broken_link;
      fs::path file = fs::canonical(entry, broken_link);
      if (file.string().ends_with(suffix) || (!broken_link && name.starts_with("libnvidia-nvvm70.so"))) {
        found.try_emplace(name, std::move(file));
      }
    }
    // A later folder may hold the 32-bit ones.
    if (found.contains("libcuda" + suffix)) break;
  }
  // Where ldconfig has not run, or the package for developers is missing.
  for (const auto& [library, link] : {std::pair("libcuda", "libcuda.so.1"), std::pair("libcuda", "libcuda.so"),
                                      std::pair("libnvidia-ml", "libnvidia-ml.so.1")}) {
    if (const auto file = found.find(library + suffix); file != found.end()) found.try_emplace(link, file->second);
  }
  return found;
}

/// The nodes that have one of these names, each of which may end in `*`.
std::vector<devices::Node> nodes_named(const devices::Lease& lease, const std::vector<fs::path>& patterns) {
  std::vector<devices::Node> nodes;
  for (const fs::path& pattern : patterns) {
    const std::string wanted = pattern.filename().string();
    for (const fs::path& file : list_folder(lease.root / pattern.parent_path().relative_path())) {
      const std::string name = file.filename().string();
      if (wanted.ends_with('*') ? !name.starts_with(wanted.substr(0, wanted.size() - 1)) : name != wanted) continue;
      devices::Node node = devices::Node::at(lease.root, pattern.parent_path() / name);
      const auto is_it = [&node](const devices::Node& other) { return other.is_same_device(node); };
      if (node.type == 'c' && std::ranges::none_of(lease.hidden_nodes, is_it)) nodes.push_back(std::move(node));
    }
  }
  return nodes;
}

}  // namespace

std::string_view mode_name(NvidiaMode mode) {
  constexpr std::array<std::string_view, 3> names{"cdi", "request", "nodes"};
  return names.at(static_cast<std::size_t>(mode));
}

NvidiaMode choose_nvidia_mode(const Json& info, const devices::Lease& lease, std::string_view search_path) {
  // The toolkit does not renew its specification when MIG instances change.
  const std::string catalogue = cdi_catalogue(info);
  const auto is_listed = [&catalogue](const devices::Device& device) { return contains(catalogue, device.id); };
  if (contains(catalogue, "nvidia.com/gpu") && std::ranges::all_of(lease.devices, is_listed)) {
    // One from before a driver upgrade mounts files that are gone, and the engine would use it for a request too.
    const auto is_current = [&catalogue](const devices::Device& device) {
      return contains(catalogue, "libcuda.so." + device.driver);
    };
    return std::ranges::all_of(lease.devices, is_current) ? NvidiaMode::cdi : NvidiaMode::nodes;
  }
  // Podman takes a device request and passes nothing.
  const bool is_podman = info.contains("BuildahVersion");
  const bool has_hook = json_object(info, "Runtimes").contains("nvidia") ||
                        find_program("nvidia-container-runtime-hook", search_path).has_value();
  return has_hook && !is_podman ? NvidiaMode::device_request : NvidiaMode::nodes;
}

std::vector<DriverFile> find_driver_files(const fs::path& root, std::string_view version) {
  std::vector<DriverFile> files;
  for (const auto& [name, file] : find_libraries(root, version)) {
    // The loader looks here unasked: in the first on Debian and its kin, in the second on Red Hat's.
    files.push_back({file, fs::path("/") / multiarch_folder() / name});
    files.push_back({file, fs::path("/usr/lib64") / name});
    // Triton looks along LD_LIBRARY_PATH, on which the CUDA images have this folder.
    if (name == "libcuda.so.1" || name == "libcuda.so") files.push_back({file, "/usr/local/nvidia/lib64/" + name});
  }
  const std::string search_path =
      fmt::format("{0}/usr/bin:{0}/usr/local/bin:{0}/usr/local/nvidia/bin", root == "/" ? "" : root.string());
  for (const std::string name :
       {"nvidia-smi", "nvidia-debugdump", "nvidia-cuda-mps-control", "nvidia-cuda-mps-server"}) {
    if (const std::optional<fs::path> file = find_program(name, search_path))
      files.push_back({*file, "/usr/bin/" + name});
  }
  for (const fs::path name : {"run/nvidia-persistenced/socket", "run/nvidia-fabricmanager/socket"}) {
    std::error_code missing;
    if (fs::exists(root / name, missing)) files.push_back({root / name, "/" / name});
  }
  return files;
}

std::vector<NvidiaExtra> find_nvidia_extras(const Json& request, const devices::Lease& lease) {
  std::vector<NvidiaExtra> extras;
  const auto add_if_enabled = [&](const char* variable, const std::vector<fs::path>& patterns, bool needs_privilege) {
    if (find_variable(request, variable) != "enabled") return false;
    extras.push_back({variable, nodes_named(lease, patterns), {}, needs_privilege});
    return !extras.back().nodes.empty();
  };
  add_if_enabled("NVIDIA_MOFED", {"/dev/infiniband/uverbs*", "/dev/infiniband/rdma_cm"}, true);
  add_if_enabled("NVIDIA_GDRCOPY", {"/dev/gdrdrv"}, true);
  add_if_enabled("NVIDIA_NVSWITCH", {"/dev/nvidia-nvswitch*"}, false);
  if (add_if_enabled("NVIDIA_GDS", {"/dev/nvidia-fs*"}, true)) {
    for (const fs::path name : {"run/udev", "etc/cufile.json"}) {
      std::error_code missing;
      if (fs::exists(lease.root / name, missing)) extras.back().files.push_back({lease.root / name, "/" / name});
    }
  }
  std::vector<fs::path> channels;
  for (const std::string& entry : split_list(find_variable(request, "NVIDIA_IMEX_CHANNELS").value_or(""))) {
    if (const std::optional<std::int64_t> number = parse_integer(entry))
      channels.emplace_back(fmt::format("/dev/nvidia-caps-imex-channels/channel{}", *number));
  }
  if (!channels.empty()) extras.push_back({"NVIDIA_IMEX_CHANNELS", nodes_named(lease, channels)});
  return extras;
}

}  // namespace harrier::container
