#include "devices/leases/near_cpus.hpp"

#include <fmt/format.h>

#include "tests/support/harness.hpp"

namespace harrier::devices {
namespace {

/// Two sockets of eight cores with two threads each, four GPUs on each, and a third node that has only memory.
class NearCpus : public ::testing::Test {
 protected:
  NearCpus() {
    scratch_.write("sys/devices/system/node/node0/cpulist", "0-7,16-23\n");
    scratch_.write("sys/devices/system/node/node1/cpulist", "8-15,24-31\n");
    scratch_.write("sys/devices/system/node/node2/cpulist", "\n");
    for (int cpu = 0; cpu < 16; ++cpu)
      scratch_.write(fmt::format("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu),
                     fmt::format("{},{}", cpu, cpu + 16));
    for (int gpu = 0; gpu < 8; ++gpu) inventory_.devices.push_back({.id = std::to_string(gpu), .numa_node = gpu / 4});
  }

  std::string share_of(const std::vector<std::size_t>& gpus, const CpuShare& allowed = {"0-31", "0-2"}) const {
    std::vector<Device> leased;
    for (const std::size_t gpu : gpus) leased.push_back(inventory_.devices[gpu]);
    const CpuShare share = cpus_near(leased, inventory_, allowed);
    return share.cpus + " on " + share.memory_nodes;
  }

  testing::ScratchFolder scratch_;
  Inventory inventory_{.root = scratch_.path()};
};

TEST_F(NearCpus, ALeaseGetsWholeCoresOfItsOwnNodesInProportion) {
  EXPECT_EQ(share_of({0}), "0-1,16-17 on 0,2");
  EXPECT_EQ(share_of({6, 7}), "12-15,28-31 on 1-2");
  EXPECT_EQ(share_of({3, 4}), "6-9,22-25 on 0-2");
}

TEST_F(NearCpus, OnlyWhatIsAllowedIsDealtOutAndNoLeaseGetsNone) {
  EXPECT_EQ(share_of({1}, {"0-3,8-11", "0-1"}), "1 on 0");
  EXPECT_EQ(share_of({7}, {"0-1", "0"}), "1 on 0");
}

TEST_F(NearCpus, WithADeviceOfNoKnownNodeTheWholeHostIsDealtOut) {
  inventory_.devices[0].numa_node = -1;
  EXPECT_EQ(share_of({0}), "0-1,16-17 on 0-2");
  EXPECT_EQ(share_of({1}), "2-3,18-19 on 0-2");
}

}  // namespace
}  // namespace harrier::devices
