#include "devices/leases/near_cpus.hpp"

#include <algorithm>

namespace harrier::devices {
namespace {

using Numbers = std::set<int>;

std::string write_number_list(const Numbers& numbers) {
  std::vector<std::string> ranges;
  for (const int first : numbers) {
    if (numbers.contains(first - 1)) continue;
    int last = first;
    while (numbers.contains(last + 1)) ++last;
    ranges.push_back(std::to_string(first) + (last == first ? "" : '-' + std::to_string(last)));
  }
  return join(ranges, ",");
}

Numbers cpus_of_node(const fs::path& root, int node) {
  return read_number_list(
      read_attribute(root / "sys/devices/system/node" / ("node" + std::to_string(node)) / "cpulist"));
}

/// Each with its threads.
std::vector<Numbers> cores_of(const fs::path& root, Numbers cpus) {
  std::vector<Numbers> cores;
  while (!cpus.empty()) {
    const int first = *cpus.begin();
    const fs::path folder = root / "sys/devices/system/cpu" / ("cpu" + std::to_string(first));
    Numbers core = read_number_list(read_attribute(folder / "topology/thread_siblings_list"));
    core.insert(first);
    std::erase_if(core, [&cpus](int thread) { return cpus.erase(thread) == 0; });
    cores.push_back(std::move(core));
  }
  return cores;
}

}  // namespace

std::set<int> read_number_list(std::string_view text) {
  constexpr std::int64_t highest = 1 << 16;
  Numbers numbers;
  for (const std::string& range : split_list(text)) {
    const std::vector<std::string_view> ends = split(range, '-');
    const std::int64_t last = std::min(parse_integer(ends.back()).value_or(-1), highest);
    for (std::int64_t number = parse_integer(ends.front()).value_or(0); number <= last; ++number)
      numbers.insert(static_cast<int>(number));
  }
  return numbers;
}

CpuShare own_cpus() {
  CpuShare own;
  for (const std::string& line : split_list(read_attribute("/proc/self/status"), "\n")) {
    const auto pair = split_once(line, ":");
    if (pair && pair->first == "Cpus_allowed_list") own.cpus = trim(pair->second);
    if (pair && pair->first == "Mems_allowed_list") own.memory_nodes = trim(pair->second);
  }
  return own;
}

CpuShare cpus_near(const std::vector<Device>& leased, const Inventory& inventory, const CpuShare& allowed) {
  const Numbers allowed_cpus = read_number_list(allowed.cpus);
  const auto usable_on = [&](int node) {
    Numbers cpus = cpus_of_node(inventory.root, node);
    std::erase_if(cpus, [&allowed_cpus](int cpu) { return !allowed_cpus.contains(cpu); });
    return cpus;
  };
  // If one device has no node, the whole host is dealt out as one, so that the shares still do not overlap.
  const bool has_nodes =
      std::ranges::none_of(inventory.devices, [&](const Device& each) { return usable_on(each.numa_node).empty(); });
  Numbers cpus;
  for (const Device& device : leased) {
    std::vector<std::string> sharers;
    for (const Device& other : inventory.devices) {
      if (!has_nodes || other.numa_node == device.numa_node) sharers.push_back(other.id);
    }
    const std::vector<Numbers> cores = cores_of(inventory.root, has_nodes ? usable_on(device.numa_node) : allowed_cpus);
    const auto place = static_cast<std::size_t>(std::ranges::find(sharers, device.id) - sharers.begin());
    if (cores.empty() || place == sharers.size()) continue;
    const std::size_t first = place * cores.size() / sharers.size();
    const std::size_t count = std::max<std::size_t>(1, cores.size() / sharers.size());
    for (std::size_t at = first; at < first + count; ++at) cpus.insert(cores[at].begin(), cores[at].end());
  }
  // A node with no CPU stays allowed: on Grace Hopper it is the GPU's own memory.
  Numbers nodes = read_number_list(allowed.memory_nodes);
  const auto is_leases = [&leased](int node) { return std::ranges::count(leased, node, &Device::numa_node) != 0; };
  if (has_nodes && std::ranges::any_of(nodes, is_leases))
    std::erase_if(nodes, [&](int node) { return !is_leases(node) && !cpus_of_node(inventory.root, node).empty(); });
  return {write_number_list(cpus), write_number_list(nodes)};
}

}  // namespace harrier::devices
