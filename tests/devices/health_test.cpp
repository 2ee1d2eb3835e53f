#include "devices/health/health.hpp"

#include "devices/amd/amd.hpp"
#include "devices/nvidia/fabric.hpp"
#include "tests/support/harness.hpp"

namespace harrier::devices {
namespace {

TEST(Xid, OfNvlinkIsFatalOnlyIfEveryKindOfItIs) {
  for (int xid = 144; xid < 150; ++xid) EXPECT_FALSE(is_fatal_xid(xid)) << xid;
  EXPECT_TRUE(is_fatal_xid(150));
  EXPECT_EQ(describe_xid(145), "Xid 145 (an NVLink error)");
}

TEST(Fabric, NeedsItsManagerOnlyWithSwitches) {
  const testing::ScratchFolder root;
  root.write("proc/driver/nvidia/version", "");
  root.write("sys/bus/pci/devices/0000:07:00.0/vendor", "0x10de\n");
  root.write("sys/bus/pci/devices/0000:07:00.0/class", "0x030200\n");
  EXPECT_FALSE(lacks_fabric_manager(root.path()));
  root.write("sys/bus/pci/devices/0000:c4:00.0/vendor", "0x10de\n");
  root.write("sys/bus/pci/devices/0000:c4:00.0/class", "0x068000\n");
  EXPECT_TRUE(lacks_fabric_manager(root.path()));
  root.write("proc/812/comm", "nv-fabricmanage\n");
  EXPECT_FALSE(lacks_fabric_manager(root.path()));
  // With no list of processes, nothing is known.
  fs::remove_all(root.path() / "proc");
  EXPECT_FALSE(lacks_fabric_manager(root.path()));
}

TEST(Amd, CountsOnlyProcessesWithAQueueOrMemoryOnTheGpu) {
  const testing::ScratchFolder root;
  const fs::path kfd = "sys/class/kfd/kfd";
  root.write(kfd / "topology/nodes/2/properties", "simd_count 416\nunique_id 7\n");
  root.write(kfd / "topology/nodes/2/gpu_id", "4101\n");
  root.write(kfd / "proc/10/vram_4101", "0\n");
  root.write(kfd / "proc/10/queues/0/gpuid", "52\n");
  root.write(kfd / "proc/11/queues/0/gpuid", "4101\n");
  root.write(kfd / "proc/12/vram_4101", "4096\n");
  Inventory inventory{.root = root.path()};
  discover_amd(inventory);
  ASSERT_EQ(inventory.devices.size(), 1);
  const Reading reading = read_amd(root.path(), inventory.devices.front());
  EXPECT_THAT(reading.holders,
              ::testing::ElementsAre(::testing::Field(&Holder::pid, 11), ::testing::Field(&Holder::pid, 12)));
  EXPECT_EQ(reading.fault, "");
  fs::remove_all(root.path() / kfd / "topology");
  EXPECT_EQ(read_amd(root.path(), inventory.devices.front()).fault, "KFD no longer lists it");
}

class BeforeAJob : public ::testing::Test {
 protected:
  testing::ScratchFolder folder;
  HostSettings settings{.lock_folder = folder.path() / "locks"};
  Ledger ledger{settings, folder.path() / "marks"};
  Inspector inspector{settings, {}, ledger};
};

TEST_F(BeforeAJob, EachDeviceGetsItsOwnVerdict) {
  const std::vector<Device> cards{
      {.id = "well"}, {.id = "busy"}, {.id = "worn"}, {.id = "odd", .probe_command = "exit 3"}};
  const std::vector<Reading> readings{{}, {.holders = {{7, "python"}}}, {.uncorrected_errors = 2}, {}};
  std::vector<std::string> found;
  for (const Verdict& verdict : testing::run_task(inspector.vet(cards, readings)))
    found.push_back(verdict.complaint + (verdict.is_busy ? " for now" : ""));
  EXPECT_THAT(found, ::testing::ElementsAre("", "it is in use by process 7 (python) for now",
                                            "its memory has had 2 uncorrected ECC error(s)",
                                            "the probe command exited with code 3"));
  EXPECT_EQ(ledger.mark(cards[2]).seen_errors, 2);
}

TEST_F(BeforeAJob, ADeviceThatIsPassedOverIsNoLongerTheJobs) {
  const Device card{.id = "card"};
  std::optional<Hold> hold = ledger.try_hold(card, {"job", "runner"});
  inspector.pass_over(card, *hold, "it is in use");
  EXPECT_EQ(ledger.standing(card).state, DeviceState::quarantined);
  hold.reset();
  inspector.pardon(card);
  EXPECT_EQ(ledger.standing(card).state, DeviceState::checking);
  EXPECT_EQ(ledger.standing(card).claimant->owner, "");
}

TEST_F(BeforeAJob, AJobThatComesBackKeepsItsTurn) {
  const std::vector<Device> cards{{.id = "card"}};
  const auto later = ledger.join_line({"later", ""}, cards);
  const auto earlier = ledger.join_line({"earlier", ""}, cards, SteadyClock::now() - std::chrono::seconds(1));
  EXPECT_EQ(ledger.line_for(cards).front().owner, "earlier");
}

}  // namespace
}  // namespace harrier::devices
