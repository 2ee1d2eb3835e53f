#include "devices/amd/amd.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "devices/pci.hpp"

namespace harrier::devices {
namespace {

using Properties = std::map<std::string, std::uint64_t>;

/// Lines of `key value`. Some values need all 64 bits.
Properties read_properties(const fs::path& file) {
  Properties properties;
  for (const std::string& line : split_list(read_attribute(file), "\n")) {
    const std::vector<std::string> words = split_list(line, " :");
    if (words.size() == 2) std::from_chars(words[1].data(), words[1].data() + words[1].size(), properties[words[0]]);
  }
  return properties;
}

std::string model_of(const fs::path& folder, std::uint64_t device_id, const std::string& target) {
  static const std::map<std::uint64_t, std::string> known{{0x738c, "AMD Instinct MI100"},
                                                          {0x740c, "AMD Instinct MI250"},
                                                          {0x740f, "AMD Instinct MI210"},
                                                          {0x74a1, "AMD Instinct MI300X"}};
  if (std::string name = read_attribute(folder / "product_name"); !name.empty()) return name;
  return known.contains(device_id) ? known.at(device_id) : "AMD " + target;
}

Device amd_device(const fs::path& root, const fs::path& node_folder, Properties& properties) {
  const std::uint64_t location = properties["location_id"];
  const std::uint64_t version = properties["gfx_target_version"];
  const std::string target = fmt::format("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100);
  Device device{
      .vendor = Vendor::amd,
      .vendor_name = "amd",
      .driver = read_attribute(root / "sys/module/amdgpu/version"),
      .memory_bytes = read_properties(node_folder / "mem_banks/0/properties")["size_in_bytes"],
      .bus_id = fmt::format("{:04x}:{:02x}:{:02x}.0", properties["domain"], location >> 8 & 0xff, location >> 3 & 0x1f),
      .labels = {"gpu", "amd", "rocm", target},
      .nodes = {Node::at(root, fmt::format("/dev/dri/renderD{}", properties["drm_render_minor"]))},
      .shared_nodes = {Node::at(root, "/dev/kfd")}};
  device.model = model_of(pci_folder(root, device.bus_id), properties["device_id"], target);
  for (const std::string& word : split_list(as_label(device.model), "-")) {
    if (word.size() > 3 && word.starts_with("mi") && std::isdigit(word[2]) != 0) device.labels.push_back(word);
  }
  // The partitions of one GPU share its id and its address, apart from the last three bits.
  const std::uint64_t partition = location & 7;
  device.id = properties["unique_id"] != 0 ? fmt::format("GPU-{:016x}", properties["unique_id"]) : device.bus_id;
  if (partition != 0) device.id += fmt::format("-{}", partition);
  add_pci_facts(root, device, partition == 0);
  return device;
}

/// KFD's own number for the GPU, which may be empty; nothing if KFD does not list it.
std::optional<std::string> kfd_id_of(const fs::path& root, const Device& device) {
  for (const fs::path& folder : list_folder(root / "sys/class/kfd/kfd/topology/nodes")) {
    Properties properties = read_properties(folder / "properties");
    if (properties["simd_count"] != 0 && amd_device(root, folder, properties).id == device.id)
      return read_attribute(folder / "gpu_id");
  }
  return std::nullopt;
}

/// Those with a queue or memory on the GPU. An open node says nothing: monitors hold those of every GPU.
std::vector<Holder> kfd_users(const fs::path& root, const std::string& kfd_id) {
  std::vector<Holder> users;
  for (const fs::path& process : list_folder(root / "sys/class/kfd/kfd/proc")) {
    const std::optional<std::int64_t> pid = parse_integer(process.filename().string());
    const std::int64_t memory = parse_integer(read_attribute(process / ("vram_" + kfd_id))).value_or(0);
    const auto is_here = [&kfd_id](const fs::path& queue) { return read_attribute(queue / "gpuid") == kfd_id; };
    if (pid && (memory > 0 || std::ranges::any_of(list_folder(process / "queues"), is_here)))
      users.push_back({.pid = static_cast<int>(*pid), .memory_bytes = static_cast<std::uint64_t>(memory)});
  }
  return users;
}

}  // namespace

void discover_amd(Inventory& inventory) {
  constexpr std::uint64_t xgmi = 11;
  constexpr int xgmi_score = 100;
  constexpr int same_gpu_score = 200;
  std::map<std::uint64_t, fs::path> folders;
  for (const fs::path& folder : list_folder(inventory.root / "sys/class/kfd/kfd/topology/nodes"))
    folders[parse_integer(folder.filename().string()).value_or(0)] = folder;

  std::map<std::uint64_t, Device> gpus;
  for (const auto& [number, folder] : folders) {
    Properties properties = read_properties(folder / "properties");
    if (properties["simd_count"] == 0) continue;
    Device device = amd_device(inventory.root, folder, properties);
    device.index = static_cast<int>(gpus.size());
    device.name = fmt::format("rocm{}", device.index);
    gpus[number] = std::move(device);
  }
  for (auto& [number, device] : gpus) {
    for (const fs::path& link : list_folder(folders[number] / "io_links")) {
      Properties properties = read_properties(link / "properties");
      if (properties["type"] == xgmi && gpus.contains(properties["node_to"]))
        device.links[gpus[properties["node_to"]].id] = xgmi_score;
    }
    for (const auto& [other_number, other] : gpus) {
      if (other_number != number && other.bus_id == device.bus_id) device.links[other.id] = same_gpu_score;
    }
    inventory.devices.push_back(device);
  }

  const auto is_instinct = [](const fs::path& folder) { return read_attribute(folder / "class").starts_with("0x12"); };
  if (gpus.empty() && std::ranges::any_of(pci_devices_of(inventory.root, "0x1002"), is_instinct)) {
    inventory.faults.emplace_back("there is an AMD accelerator, but KFD lists no GPU; load the amdgpu driver");
  }
}

Reading read_amd(const fs::path& root, const Device& device) {
  const fs::path folder = pci_folder(root, device.bus_id);
  Reading reading{.utilisation =
                      static_cast<int>(parse_integer(read_attribute(folder / "gpu_busy_percent")).value_or(-1))};
  // The figure is for the whole GPU, so it says nothing of one partition.
  const std::string partitioning = read_attribute(folder / "current_compute_partition");
  if (partitioning.empty() || partitioning == "SPX")
    reading.memory_used_bytes = parse_integer(read_attribute(folder / "mem_info_vram_used")).value_or(-1);
  for (const fs::path& file : list_folder(folder / "ras")) {
    if (!file.string().ends_with("_err_count")) continue;
    reading.uncorrected_errors =
        std::max<std::int64_t>(reading.uncorrected_errors, 0) + static_cast<std::int64_t>(read_properties(file)["ue"]);
  }
  const std::optional<std::string> kfd_id = kfd_id_of(root, device);
  if (!kfd_id) reading.fault = "KFD no longer lists it";
  if (kfd_id && !kfd_id->empty()) reading.holders = kfd_users(root, *kfd_id);
  return reading;
}

}  // namespace harrier::devices
