#include "devices/leases/lease.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace harrier::devices {
namespace {

void add_missing(std::vector<Node>& nodes, const std::vector<Node>& more) {
  for (const Node& node : more) {
    if (node.exists() && std::ranges::count(nodes, node.path, &Node::path) == 0) nodes.push_back(node);
  }
}

/// For CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES. Numbers, since some programs choke on UUIDs.
std::string visible_list(const Lease& lease, Vendor vendor, View view) {
  std::vector<std::string> entries;
  for (const Device& device : lease.devices) {
    if (device.vendor != vendor) continue;
    const std::size_t number = view == View::lease_only ? entries.size() : device.index;
    entries.push_back(device.is_slice ? device.id : std::to_string(number));
  }
  return join(entries, ",");
}

std::size_t count_of(const Lease& lease, Vendor vendor) {
  return std::ranges::count(lease.devices, vendor, &Device::vendor);
}

/// Whether the job must be told which of a vendor's GPUs are its own, or is to be.
bool names_gpus(const Lease& lease, Vendor vendor, View view) {
  const std::size_t own = count_of(lease, vendor);
  const bool are_others_hidden = view == View::lease_only && lease.can_hide_others;
  if (own < lease.host_counts.at(vendor) && !are_others_hidden) return true;
  // MIG instances have their GPU's node in common.
  if (std::ranges::any_of(lease.devices, &Device::is_slice)) return true;
  if (lease.visible_devices != VisibleDevices::automatic) return lease.visible_devices == VisibleDevices::set;
  // An empty list beside the other vendor's would be a contradiction to Ray.
  return own == 1 || (!lease.has(Vendor::nvidia) && !lease.has(Vendor::amd));
}

/// libtpu has the whole host unless it is told which chips are its own.
void split_tpu_host(const Lease& lease, StringMap& environment) {
  constexpr int first_process_port = 8476;
  constexpr int first_metrics_port = 8431;
  const std::size_t chips = lease.devices.size();
  const int first = lease.devices.front().index;
  environment["TPU_VISIBLE_CHIPS"] = visible_list(lease, Vendor::google, View::whole_host);
  environment["TPU_CHIPS_PER_PROCESS_BOUNDS"] = environment["TPU_CHIPS_PER_HOST_BOUNDS"] = chips == 1   ? "1,1,1"
                                                                                           : chips == 2 ? "1,2,1"
                                                                                                        : "2,2,1";
  environment["TPU_PROCESS_BOUNDS"] = environment["TPU_HOST_BOUNDS"] = "1,1,1";
  environment["ALLOW_MULTIPLE_LIBTPU_LOAD"] = "true";
  environment["TPU_PROCESS_PORT"] = std::to_string(first_process_port + first);
  environment["TPU_PROCESS_ADDRESSES"] = fmt::format("localhost:{}", first_process_port + first);
  environment["TPU_RUNTIME_METRICS_PORTS"] = std::to_string(first_metrics_port + first);
  environment["CLOUD_TPU_TASK_ID"] = "0";
}

int link_between(const Device& left, const Device& right) {
  constexpr int across_sockets = 10;
  constexpr int same_socket = 20;
  if (const auto known = left.links.find(right.id); known != left.links.end()) return known->second;
  return left.numa_node == right.numa_node ? same_socket : across_sockets;
}

using Positions = std::vector<std::size_t>;

/// Adds the best-linked device of the seed's kind, over and over.
Positions grow(const std::vector<Device>& free, std::size_t seed, std::size_t count) {
  Positions chosen{seed};
  while (chosen.size() < count) {
    std::pair<int, std::size_t> best{-1, 0};
    for (std::size_t next = 0; next < free.size(); ++next) {
      if (free[next].vendor != free[seed].vendor || free[next].model != free[seed].model) continue;
      if (std::ranges::count(chosen, next) != 0) continue;
      int pull = 0;
      for (const std::size_t member : chosen) pull += link_between(free[member], free[next]);
      if (pull > best.first) best = {pull, next};
    }
    if (best.first < 0) return {};
    chosen.push_back(best.second);
  }
  return chosen;
}

/// TPU chips are wired in a mesh, so only an aligned block of them works together.
Positions aligned_block(const std::vector<Device>& free, std::size_t seed, std::size_t count) {
  Positions chosen;
  for (std::size_t at = 0; at < free.size(); ++at) {
    if (free[at].vendor == Vendor::google && free[at].index / count == free[seed].index / count) chosen.push_back(at);
  }
  return chosen.size() == count && std::has_single_bit(count) ? chosen : Positions();
}

/// The links within the set, and then the fewer that it cuts the better.
std::pair<int, int> merit_of(const std::vector<Device>& free, const Positions& chosen) {
  std::pair<int, int> merit;
  for (const std::size_t member : chosen) {
    for (std::size_t other = 0; other < free.size(); ++other) {
      if (other == member) continue;
      const int link = link_between(free[member], free[other]);
      if (std::ranges::count(chosen, other) != 0) {
        merit.first += link;
      } else {
        merit.second -= link;
      }
    }
  }
  return merit;
}

}  // namespace

Lease Lease::of(std::vector<Device> leased, const Inventory& inventory) {
  Lease lease{.is_managed = true, .root = inventory.root, .devices = std::move(leased)};
  for (const Device& device : lease.devices) add_missing(lease.nodes, device.nodes);
  for (const Device& device : lease.devices) add_missing(lease.nodes, device.shared_nodes);
  for (const std::vector<Device>* some : {&inventory.devices, &inventory.foreign}) {
    for (const Device& device : *some) {
      ++lease.host_counts[device.vendor];
      add_missing(lease.hidden_nodes, device.nodes);
      const bool is_gpu = device.vendor == Vendor::nvidia || device.vendor == Vendor::amd;
      const bool has_node = !device.nodes.empty() && device.nodes.front().exists();
      if (is_gpu && !has_node && std::ranges::count(lease.devices, device.id, &Device::id) == 0)
        lease.can_hide_others = false;
    }
  }
  // MIG instances have their GPU's node in common.
  std::erase_if(lease.hidden_nodes, [&lease](const Node& node) {
    return std::ranges::any_of(lease.nodes, [&node](const Node& own) { return own.is_same_device(node); });
  });
  return lease;
}

bool Lease::has(Vendor vendor) const {
  return count_of(*this, vendor) != 0;
}

std::vector<std::string> Lease::names() const {
  std::vector<std::string> all;
  for (const Device& device : devices) all.push_back(device.name);
  return all;
}

std::vector<std::string> Lease::ids() const {
  std::vector<std::string> all;
  for (const Device& device : devices) all.push_back(device.id);
  return all;
}

void Lease::set_variables(View view, StringMap& environment) const {
  if (!is_managed) return;
  environment["HARRIER_DEVICES"] = join(names(), ",");
  environment["HARRIER_DEVICE_IDS"] = join(ids(), ",");
  if (host_counts.contains(Vendor::amd)) {
    // The last three count within what the first leaves: HIP heeds CUDA's too.
    for (const char* name :
         {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "CUDA_VISIBLE_DEVICES"})
      environment.erase(name);
    if (names_gpus(*this, Vendor::amd, view)) {
      environment["ROCR_VISIBLE_DEVICES"] = visible_list(*this, Vendor::amd, view);
      // Ray refuses ROCR's without this one, even if it is empty.
      environment["HIP_VISIBLE_DEVICES"] = numbers_from_zero(count_of(*this, Vendor::amd));
    }
  }
  if (host_counts.contains(Vendor::nvidia)) environment.erase("CUDA_VISIBLE_DEVICES");
  if (host_counts.contains(Vendor::nvidia) && !has(Vendor::amd)) {
    environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
    if (names_gpus(*this, Vendor::nvidia, view))
      environment["CUDA_VISIBLE_DEVICES"] = visible_list(*this, Vendor::nvidia, view);
    environment["NVIDIA_VISIBLE_DEVICES"] = has(Vendor::nvidia) ? join(ids(), ",") : "void";
  }
  if (has(Vendor::google) && devices.size() < host_counts.at(Vendor::google)) split_tpu_host(*this, environment);

  std::map<std::string, std::vector<std::string>> declared;
  for (const Device& device : devices) {
    for (const auto& [name, value] : device.variables) {
      if (std::ranges::count(declared[name], value) == 0) declared[name].push_back(value);
    }
  }
  for (const auto& [name, values] : declared) environment[name] = join(values, ",");
}

std::string numbers_from_zero(std::size_t count) {
  std::vector<std::string> numbers;
  while (numbers.size() < count) numbers.push_back(std::to_string(numbers.size()));
  return join(numbers, ",");
}

std::vector<Device> choose_devices(const std::vector<Device>& free, std::size_t count) {
  Positions best;
  for (std::size_t seed = 0; seed < free.size() && count != 0; ++seed) {
    Positions set = free[seed].vendor == Vendor::google ? aligned_block(free, seed, count) : grow(free, seed, count);
    if (!set.empty() && (best.empty() || merit_of(free, set) > merit_of(free, best))) best = std::move(set);
  }
  std::ranges::sort(best);
  std::vector<Device> chosen;
  for (const std::size_t position : best) chosen.push_back(free[position]);
  return chosen;
}

int count_leases(std::vector<Device> free, std::size_t count) {
  if (count == 1) return static_cast<int>(free.size());
  for (int leases = 0;; ++leases) {
    const std::vector<Device> chosen = choose_devices(free, count);
    if (chosen.empty()) return leases;
    std::erase_if(free, [&](const Device& device) { return std::ranges::count(chosen, device.id, &Device::id) != 0; });
  }
}

}  // namespace harrier::devices
