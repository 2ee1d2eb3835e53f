#include "devices/leases/allocation.hpp"

#include "devices/leases/lease.hpp"
#include "tests/support/harness.hpp"

namespace harrier::devices {
namespace {

/// Four GPUs; the nodes of those that `openable` lacks are missing.
Inventory allocated(const StringMap& environment, std::string_view openable = "0123") {
  Inventory inventory;
  for (int index = 0; index < 4; ++index) {
    const std::string number = std::to_string(index);
    inventory.devices.push_back({.name = number,
                                 .id = "GPU-" + number + "abc",
                                 .vendor = Vendor::nvidia,
                                 .index = index,
                                 .nodes = {{.path = contains(openable, number) ? "/dev/null" : "/dev/null/missing"}}});
  }
  keep_to_allocation(inventory, environment);
  return inventory;
}

std::string own(const StringMap& environment, std::string_view openable = "0123") {
  std::string names;
  for (const Device& device : allocated(environment, openable).devices) names += device.name;
  return names;
}

TEST(Allocation, FollowsSlurm) {
  EXPECT_EQ(own({}), "0123");
  EXPECT_EQ(own({{"SLURM_JOB_ID", "1"}}), "");
  EXPECT_EQ(own({{"SLURM_JOB_ID", "1"}, {"CUDA_VISIBLE_DEVICES", "1,3"}}), "13");
  EXPECT_EQ(own({{"SLURM_JOB_ID", "1"}, {"CUDA_VISIBLE_DEVICES", "0,1"}}, "23"), "23");
  EXPECT_EQ(own({{"SLURM_JOB_ID", "1"}, {"CUDA_VISIBLE_DEVICES", "GPU-2a"}}), "2");
}

TEST(Allocation, NeedsNoRightToGraphicsNodes) {
  Inventory inventory;
  inventory.devices.push_back(
      {.vendor = Vendor::nvidia, .index = 0, .nodes = {{.path = "/dev/null/closed", .name = "/dev/dri/card1"}}});
  keep_to_allocation(inventory, {{"SLURM_JOB_ID", "1"}, {"CUDA_VISIBLE_DEVICES", "0"}});
  EXPECT_EQ(inventory.devices.size(), 1U);
}

TEST(Allocation, FollowsKubernetes) {
  const auto pod = [](const char* list) {
    return StringMap{{"KUBERNETES_SERVICE_HOST", "a"}, {"NVIDIA_VISIBLE_DEVICES", list}};
  };
  EXPECT_EQ(own(pod("GPU-1abc,GPU-2abc")), "12");
  for (const char* list : {"void", "all", "/var/run/nvidia-container-devices", "3"})
    EXPECT_EQ(own(pod(list), "3"), "3");
}

TEST(Allocation, NumbersALeaseAsItsStepsWillCount) {
  for (const auto& [openable, number] : {std::pair("0123", "1"), std::pair("23", "1")}) {
    const Inventory inventory = allocated({{"SLURM_JOB_ID", "1"}, {"CUDA_VISIBLE_DEVICES", number}}, openable);
    StringMap environment;
    Lease::of(inventory.devices, inventory).set_variables(View::whole_host, environment);
    EXPECT_EQ(environment["CUDA_VISIBLE_DEVICES"], number);
  }
}

}  // namespace
}  // namespace harrier::devices
