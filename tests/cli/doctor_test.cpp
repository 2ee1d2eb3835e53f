#include "cli/doctor/doctor_findings.hpp"

#include "tests/support/harness.hpp"

namespace harrier::cli {
namespace {

TEST(SelfTest, AsksNoContainerForTheGraphicsNodesOfAMigInstance) {
  devices::Inventory inventory{.devices = {{.name = "gpu0"}, {.name = "mig0"}}};
  inventory.devices[1].is_slice = true;
  for (devices::Device& device : inventory.devices) {
    for (const fs::path name : {"/dev/nvidia0", "/dev/dri/card0"})
      device.nodes.push_back({.path = "/host" / name.relative_path(), .name = name, .type = 'c'});
  }
  EXPECT_EQ(nodes_to_try(inventory, true), "gpu0 /dev/nvidia0\ngpu0 /dev/dri/card0\nmig0 /dev/nvidia0\n");
  EXPECT_THAT(nodes_to_try(inventory, false), ::testing::EndsWith("mig0 /host/dev/dri/card0\n"));
}

}  // namespace
}  // namespace harrier::cli
