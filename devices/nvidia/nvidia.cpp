#include "devices/nvidia/nvidia.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <thread>

#include "devices/pci.hpp"
#include "devices/system.hpp"

namespace harrier::devices {
namespace {

using Handle = Nvml::Handle;

/// What the kernel's driver says of a GPU, which holds even when NVML cannot reach it.
struct KernelEntry {
  std::string bus_id;
  StringMap fields;
};

std::vector<KernelEntry> kernel_entries(const fs::path& root) {
  std::vector<KernelEntry> entries;
  if (!platform().has_linux_kernel) return entries;
  for (const fs::path& folder : list_folder(root / "proc/driver/nvidia/gpus")) {
    KernelEntry& entry = entries.emplace_back(to_lower(folder.filename().string()));
    for (const std::string& line : split_list(read_attribute(folder / "information"), "\n")) {
      if (const auto pair = split_once(line, ":")) entry.fields.emplace(pair->first, trim(pair->second));
    }
  }
  return entries;
}

/// "NVIDIA H100 80GB HBM3" gives "h100", and "NVIDIA GeForce RTX 4090" gives "rtx-4090".
std::string short_model(std::string_view model) {
  std::vector<std::string> words;
  for (const std::string& word : split_list(as_label(model), "-")) {
    if (word == "nvidia" || word == "tesla" || word == "geforce" || word == "quadro") continue;
    words.push_back(word);
    if (word.find_first_of("0123456789") != std::string::npos) break;
  }
  return join(words, "-");
}

/// One of NVML's indices: a GPU, or its MIG instances, or nothing if it is not this process's to use.
struct Examined {
  Handle handle = nullptr;
  std::vector<Device> devices;
};

class GpuExaminer {
 public:
  GpuExaminer(const Nvml* nvml, fs::path root) : nvml_(*nvml), root_(std::move(root)) {}

  Device blank(unsigned index) const {
    Device device{.name = fmt::format("gpu{}", index),
                  .vendor = Vendor::nvidia,
                  .vendor_name = "nvidia",
                  .index = static_cast<int>(index)};
    for (const char* name : {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset"})
      device.shared_nodes.push_back(Node::at(root_, name));
    return device;
  }

  Examined examine(unsigned index) const {
    Device gpu = blank(index);
    Handle handle = nullptr;
    int code = nvml_.call("DeviceGetHandleByIndex_v2", index, &handle);
    if (code == Nvml::no_permission || code == Nvml::blocked_by_system) return {};
    if (code == Nvml::success) code = describe(handle, gpu);
    if (code != Nvml::success) {
      gpu.fault = nvml_.explain(code);
      return {nullptr, {gpu}};
    }
    unsigned sliced = 0;
    unsigned pending = 0;
    if (nvml_.call("DeviceGetMigMode", handle, &sliced, &pending) != Nvml::success || sliced == 0)
      return {handle, {gpu}};
    Examined instances{.devices = slices_of(handle, gpu)};
    gpu.fault = "MIG is on and there is no instance; create one with `nvidia-smi mig`, or turn MIG off";
    if (instances.devices.empty()) instances.devices.push_back(gpu);
    return instances;
  }

  void place(Device& gpu, std::string bus_id, std::int64_t minor) const {
    gpu.bus_id = std::move(bus_id);
    if (minor >= 0) gpu.nodes = {Node::at(root_, fmt::format("/dev/nvidia{}", minor))};
    add_pci_facts(root_, gpu, true);
  }

 private:
  std::uint64_t memory_of(Handle handle) const {
    Nvml::MemoryV2 memory;
    if (nvml_.call("DeviceGetMemoryInfo_v2", handle, &memory) == Nvml::success) return memory.total;
    Nvml::Memory older{};
    nvml_.call("DeviceGetMemoryInfo", handle, &older);
    return older.total;
  }

  int describe(Handle handle, Device& gpu) const {
    std::array<char, 96> uuid{};
    if (const int code = nvml_.call("DeviceGetUUID", handle, uuid.data(), unsigned{uuid.size()}); code != 0)
      return code;
    gpu.id = uuid.data();
    gpu.model = nvml_.text("DeviceGetName", handle);
    gpu.driver = nvml_.text("SystemGetDriverVersion");
    gpu.memory_bytes = memory_of(handle);
    int persists = 0;
    gpu.lacks_persistence = nvml_.call("DeviceGetPersistenceMode", handle, &persists) == Nvml::success && persists == 0;
    Nvml::PciInfo pci{};
    nvml_.call("DeviceGetPciInfo_v3", handle, &pci);
    unsigned minor = 0;
    const bool has_minor = nvml_.call("DeviceGetMinorNumber", handle, &minor) == Nvml::success;
    place(gpu, fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device),
          has_minor ? std::int64_t{minor} : -1);

    gpu.labels = {"gpu", "nvidia", "cuda"};
    if (std::string model = short_model(gpu.model); !model.empty()) gpu.labels.push_back(std::move(model));
    if (int high = 0, low = 0; nvml_.call("DeviceGetCudaComputeCapability", handle, &high, &low) == Nvml::success)
      gpu.labels.push_back(fmt::format("sm_{}{}", high, low));
    int cuda = 0;
    if (nvml_.call("SystemGetCudaDriverVersion_v2", &cuda) != Nvml::success)
      nvml_.call("SystemGetCudaDriverVersion", &cuda);
    if (cuda != 0) {
      gpu.labels.push_back(fmt::format("cuda-{}", cuda / 1000));
      gpu.labels.push_back(fmt::format("cuda-{}.{}", cuda / 1000, cuda % 1000 / 10));
    }
    return Nvml::success;
  }

  void add_capability_nodes(Handle parent, Handle instance, Device& slice) const {
    unsigned minor = 0;
    unsigned gpu_instance = 0;
    unsigned compute_instance = 0;
    nvml_.call("DeviceGetMinorNumber", parent, &minor);
    nvml_.call("DeviceGetGpuInstanceId", instance, &gpu_instance);
    nvml_.call("DeviceGetComputeInstanceId", instance, &compute_instance);
    const std::string stem = fmt::format("gpu{}/gi{}/", minor, gpu_instance);
    for (const std::string& line : split_list(read_attribute(root_ / "proc/driver/nvidia-caps/mig-minors"), "\n")) {
      const auto pair = split_once(line, " ");
      if (pair &&
          (pair->first == stem + "access" || pair->first == fmt::format("{}ci{}/access", stem, compute_instance)))
        slice.nodes.push_back(Node::at(root_, fmt::format("/dev/nvidia-caps/nvidia-cap{}", pair->second)));
    }
  }

  std::vector<Device> slices_of(Handle parent, const Device& gpu) const {
    std::vector<Device> slices;
    unsigned slots = 0;
    nvml_.call("DeviceGetMaxMigDeviceCount", parent, &slots);
    for (unsigned slot = 0; slot < slots; ++slot) {
      Handle instance = nullptr;
      if (nvml_.call("DeviceGetMigDeviceHandleByIndex", parent, slot, &instance) != Nvml::success) continue;
      Nvml::Attributes attributes{};
      nvml_.call("DeviceGetAttributes_v2", instance, &attributes);
      // The name is the authority: an H200's `1g.18gb` has 16 GiB to use.
      const std::string name = nvml_.text("DeviceGetName", instance);
      const auto named = split_once(name, "MIG ");
      const std::string profile =
          named ? std::string(named->second)
                : fmt::format("{}g.{}gb", attributes.gpu_slices, (attributes.memory_mib + 1023) / 1024);
      Device& slice = slices.emplace_back(gpu);
      slice.name += fmt::format("-mig{}", slot);
      slice.id = nvml_.text("DeviceGetUUID", instance);
      slice.model += " MIG " + profile;
      slice.memory_bytes = attributes.memory_mib << 20;
      slice.is_slice = true;
      slice.labels.insert(slice.labels.end(), {"mig", "mig-" + profile});
      add_capability_nodes(parent, instance, slice);
    }
    return slices;
  }

  const Nvml& nvml_;
  fs::path root_;
};

/// On NVIDIA's own scale.
int link_score(const Nvml& nvml, Handle left, Handle right) {
  constexpr int nvlink_kind = 2;
  constexpr int farthest = 50;
  int distance = farthest;
  nvml.call("DeviceGetTopologyCommonAncestor", left, right, &distance);
  int trouble = 1;
  nvml.call("DeviceGetP2PStatus", left, right, nvlink_kind, &trouble);
  return 10 + farthest - distance + (trouble == 0 ? 100 : 0);
}

/// Runs `work` on a thread that is given up if it hangs.
template <typename Work>
auto start_abandonable(Work work) {
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

void add_links(const Nvml* nvml, std::vector<Examined>& gpus, Duration limit) {
  auto linked = start_abandonable([nvml, gpus]() mutable {
    for (Examined& left : gpus) {
      for (const Examined& right : gpus) {
        if (left.handle == nullptr || right.handle == nullptr || &left == &right) continue;
        left.devices.front().links[right.devices.front().id] = link_score(*nvml, left.handle, right.handle);
      }
    }
    return gpus;
  });
  if (linked.wait_for(limit) == std::future_status::ready) gpus = linked.get();
}

}  // namespace

bool has_nvidia_signs(const HostSettings& settings) {
  return !settings.nvml_library.empty() || has_nvidia_signs(settings.root);
}

std::string explain_driver_fault(const Nvml& nvml) {
  switch (nvml.status()) {
    case Nvml::library_missing:
      return fmt::format("NVIDIA's library {} cannot be loaded; install the driver, or set discovery.nvml_library",
                         nvidia_files().nvml);
    case Nvml::driver_not_loaded:
      return fmt::format("NVIDIA's driver is not loaded; {}, or reboot", nvidia_files().how_to_load);
    case Nvml::version_mismatch:
      return "NVIDIA's libraries and its loaded driver mismatch in version, as after an upgrade; reboot";
    default:
      return fmt::format("NVIDIA's driver does not start ({}); see {}", nvml.explain(nvml.status()),
                         nvidia_files().where_it_logs);
  }
}

void discover_nvidia(const Nvml* nvml, const HostSettings& settings, Inventory& inventory) {
  if (nvml->status() != Nvml::success) return inventory.faults.push_back(explain_driver_fault(*nvml));
  unsigned count = 0;
  nvml->call("DeviceGetCount_v2", &count);
  const GpuExaminer examiner(nvml, settings.root);
  std::vector<std::future<Examined>> answers;
  for (unsigned index = 0; index < count; ++index)
    answers.push_back(start_abandonable([examiner, index] { return examiner.examine(index); }));

  const SteadyClock::time_point deadline = SteadyClock::now() + settings.health.timeout;
  // Both are in the order of the bus.
  const std::vector<KernelEntry> entries = kernel_entries(settings.root);
  std::vector<Examined> gpus;
  for (unsigned index = 0; index < count; ++index) {
    const bool answered = answers[index].wait_until(deadline) == std::future_status::ready;
    gpus.push_back(answered ? answers[index].get() : Examined{nullptr, {examiner.blank(index)}});
    if (gpus.back().devices.empty() || !gpus.back().devices.front().id.empty()) continue;
    Device& unknown = gpus.back().devices.front();
    if (!answered)
      unknown.fault = "the driver gave no answer about it within " + format_duration(settings.health.timeout);
    if (entries.size() == count) {
      const StringMap& fields = entries[index].fields;
      examiner.place(unknown, entries[index].bus_id,
                     parse_integer(value_or_empty(fields, "Device Minor")).value_or(-1));
      unknown.model = value_or_empty(fields, "Model");
      unknown.id = value_or_empty(fields, "GPU UUID");
    }
    if (unknown.id.empty() || contains(unknown.id, "?")) unknown.id = unknown.name;
  }
  add_links(nvml, gpus, settings.health.timeout);
  for (const Examined& gpu : gpus)
    inventory.devices.insert(inventory.devices.end(), gpu.devices.begin(), gpu.devices.end());
}

}  // namespace harrier::devices
