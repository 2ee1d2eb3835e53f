#include "container/requests/device_variables.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/json.hpp"
#include "container/requests/request_fields.hpp"

namespace harrier::container {
namespace {

using devices::Device;
using devices::Lease;
using devices::Vendor;
using devices::View;

/// Also those that the pool leaves unset.
StringMap all_variables_of(Lease lease, View view) {
  lease.visible_devices = devices::VisibleDevices::set;
  StringMap variables;
  lease.set_variables(view, variables);
  return variables;
}

/// Turns a list of GPUs as the job counts them into one as the host does.
struct Renumbering {
  const Device* find(const std::string& entry, Vendor vendor) const {
    const std::optional<std::int64_t> number = parse_integer(entry);
    for (const Device& device : lease.devices) {
      const bool is_named =
          number ? steps_view == View::whole_host && *number == device.index : istarts_with(device.id, entry);
      if (is_named && device.vendor == vendor) return &device;
    }
    for (const Lease* some : {&given, &lease}) {
      if (number && *number < std::ssize(some->devices) && some->has(vendor)) return &some->devices[*number];
    }
    return nullptr;
  }

  std::string apply(const std::string& name, const std::string& list, Vendor vendor) {
    std::vector<std::string> entries;
    for (const std::string& entry : split_list(list)) {
      // The usual ways to say "none".
      if (entry.starts_with('-') || entry == "NoDevFiles") break;
      const Device* device = find(entry, vendor);
      if (device == nullptr) {
        denied.push_back(fmt::format("The container does not get the GPU {} that {} names: this job's lease holds {}.",
                                     entry, name,
                                     lease.devices.empty() ? "no accelerator" : join(lease.names(), ", ")));
        continue;
      }
      std::string on_host = device->is_slice ? device->id : std::to_string(device->index);
      if (std::ranges::count(entries, on_host) == 0) entries.push_back(std::move(on_host));
    }
    return join(entries, ",");
  }

  const Lease& lease;
  const Lease& given;
  View steps_view;
  std::vector<std::string> denied;
};

}  // namespace

std::vector<std::string> add_device_variables(Json& request, const Lease& lease, const Lease& given, View steps_view) {
  const bool is_privileged = json_bool(json_object(request, "HostConfig"), "Privileged");
  const View view = is_privileged ? View::whole_host : View::lease_only;
  StringMap wanted;
  given.set_variables(view, wanted);
  const StringMap on_host = all_variables_of(lease, View::whole_host);
  const StringMap in_steps = all_variables_of(lease, steps_view);
  Renumbering renumbering{lease, given, steps_view};
  bool has_own_hip = false;
  for (const auto& [name, value] : all_variables_of(given, view)) {
    const std::optional<std::string> own = find_variable(request, name);
    const bool is_cudas = name == "CUDA_VISIBLE_DEVICES";
    if (!own) {
      if (wanted.contains(name)) set_variable(request, name, value);
    } else if (*own == value_or_empty(on_host, name) || *own == value_or_empty(in_steps, name)) {
      // It is only a step's, passed along.
      set_variable(request, name, value);
    } else if (is_privileged && (is_cudas || name == "ROCR_VISIBLE_DEVICES")) {
      set_variable(request, name, renumbering.apply(name, *own, is_cudas ? Vendor::nvidia : Vendor::amd));
    } else if (name == "HIP_VISIBLE_DEVICES") {
      has_own_hip = true;
    }
  }
  // HIP counts within ROCR's list, and PyTorch refuses a longer one.
  const std::optional<std::string> rocr = find_variable(request, "ROCR_VISIBLE_DEVICES");
  if (rocr && !has_own_hip && lease.host_counts.contains(Vendor::amd)) {
    // HIP heeds CUDA's variable only where its own is unset, and Ray wants them to be equal.
    const std::optional<std::string> cuda =
        given.has(Vendor::amd) ? find_variable(request, "CUDA_VISIBLE_DEVICES") : std::nullopt;
    set_variable(request, "HIP_VISIBLE_DEVICES", cuda.value_or(devices::numbers_from_zero(split_list(*rocr).size())));
  }
  return std::move(renumbering.denied);
}

void renumber_step_variables(StringMap& environment, const Lease& lease, View steps_view) {
  Json request{{"HostConfig", {{"Privileged", true}}}};
  std::vector<std::string> names;
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}) {
    if (!environment.contains(name)) continue;
    set_variable(request, name, environment[name]);
    names.emplace_back(name);
  }
  if (names.empty()) return;
  add_device_variables(request, lease, lease, steps_view);
  // The container's own would no longer fit the step's lists.
  names.emplace_back("HIP_VISIBLE_DEVICES");
  for (const std::string& name : names) {
    if (const std::optional<std::string> value = find_variable(request, name)) environment[name] = *value;
  }
}

}  // namespace harrier::container
