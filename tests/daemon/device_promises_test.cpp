#include "daemon/resources/device_promises.hpp"

#include <fmt/format.h>

#include "tests/support/harness.hpp"

namespace harrier::daemon {
namespace {

class EightGpus : public ::testing::Test {
 protected:
  EightGpus() {
    for (int index = 0; index < 8; ++index) {
      const std::string name = fmt::format("gpu{}", index);
      inventory.devices.push_back({.name = name, .id = name, .vendor = devices::Vendor::nvidia, .index = index});
    }
    see(0);
  }

  /// The ledger shows the devices whose bits are set as the job's.
  void see(unsigned bits) {
    for (const devices::Device& device : inventory.devices) {
      const bool is_leased = (bits >> device.index & 1U) != 0;
      standings[device.id] = {.state = is_leased ? devices::DeviceState::leased : devices::DeviceState::free};
      if (is_leased) standings[device.id].claimant = devices::Claimant{.owner = "job"};
    }
    promises.follow(standings);
  }

  std::size_t on_offer() const {
    std::vector<devices::Device> free = inventory.devices;
    std::erase_if(free, [this](const devices::Device& device) {
      return standings.at(device.id).state != devices::DeviceState::free;
    });
    return promises.unpromised(free, inventory, standings).size();
  }

  devices::Inventory inventory;
  Standings standings;
  DevicePromises promises;
};

TEST_F(EightGpus, NoneIsOfferedWhileAJobIsPartWayThroughLockingThem) {
  for (unsigned bits = 0; bits < 256; ++bits) {
    promises.begin_job("job", {.count = 8});
    see(bits);
    ASSERT_EQ(on_offer(), 0) << bits;
    ASSERT_FALSE(promises.must_wait("job", inventory, standings)) << bits;
  }
}

TEST_F(EightGpus, NoneIsOfferedIfOneIsSeenBetweenItsLockAndItsClaim) {
  promises.begin_job("job", {.count = 8});
  see(0xf0);
  standings["gpu3"].state = devices::DeviceState::checking;
  EXPECT_EQ(on_offer(), 0);
}

TEST_F(EightGpus, AJobThatCannotBeServedHoldsUpNoOther) {
  promises.begin_job("job", {.count = 8});
  standings["gpu3"].state = devices::DeviceState::quarantined;
  EXPECT_EQ(on_offer(), 7);
}

TEST_F(EightGpus, AnAdoptedJobIsOwedNoMoreThoughItsPoolNowAsksForMore) {
  promises.begin_job("job", {.count = 4}, true);
  see(0x03);
  EXPECT_EQ(on_offer(), 6);
}

TEST_F(EightGpus, AJobThatLetsGoOfPartOfALeaseIsStillOwedAWholeOne) {
  promises.reserve("job", {.count = 4});
  for (const unsigned bits : {0x00, 0x03, 0x00, 0xf0}) {
    see(bits);
    EXPECT_EQ(on_offer(), 4) << bits;
  }
}

TEST_F(EightGpus, ThoseOfAReservationComeFreeAllAtOnce) {
  promises.reserve("job", {.count = 4});
  for (const unsigned bits : {0x0f, 0x0c, 0x00}) {
    see(bits);
    EXPECT_EQ(on_offer(), 4) << bits;
  }
  EXPECT_TRUE(promises.end_job("job"));
  EXPECT_EQ(on_offer(), 4);
  EXPECT_TRUE(promises.release("job"));
  EXPECT_EQ(on_offer(), 8);
}

TEST_F(EightGpus, AJobThatPutItsDevicesBackWaitsLikeAnyOther) {
  promises.begin_job("job", {.count = 8});
  see(0xff);
  see(0x00);
  standings["gpu3"].state = devices::DeviceState::checking;
  EXPECT_TRUE(promises.must_wait("job", inventory, standings));
}

TEST_F(EightGpus, AJobWaitsIfTooFewAreFreeOrItIsAnotherDaemons) {
  promises.begin_job("next", {.count = 4});
  see(0x0f);
  EXPECT_FALSE(promises.must_wait("next", inventory, standings));
  EXPECT_TRUE(promises.must_wait("stranger", inventory, standings));
  see(0x1f);
  EXPECT_TRUE(promises.must_wait("next", inventory, standings));
}

}  // namespace
}  // namespace harrier::daemon
