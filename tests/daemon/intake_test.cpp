#include "tests/daemon/fake_host.hpp"

namespace harrier::daemon {
namespace {

TEST(Intake, GivesAsManyPlacesAsJobsCouldStart) {
  FakeHost host;
  host.set_capacity({2, "two GPUs are free"});
  Intake::Place first = host.intake.take_place(host.stored("r1"));
  const Intake::Place second = host.intake.take_place(host.stored("r2"));
  EXPECT_TRUE(first && second);
  EXPECT_FALSE(host.intake.take_place(host.stored("r3")));
  first.reset();
  EXPECT_TRUE(host.intake.take_place(host.stored("r3")));
}

TEST(Intake, RunnersThatGetOtherJobsDoNotCompete) {
  FakeHost host;
  host.set_capacity({1, "one GPU is free"});
  const Intake::Place taken = host.intake.take_place(host.stored("r1"));
  StoredRunner other = host.stored("r2");
  other.registration.labels = {"GPU"};
  EXPECT_FALSE(host.intake.take_place(other));
  other.registration.labels = {"h100"};
  EXPECT_TRUE(host.intake.take_place(other));
}

TEST(Intake, AFaultIsNamedBeforeAShortageAndADrainBeforeBoth) {
  const FakeHost host;
  FakeResources leased;
  FakeResources broken;
  leased.capacity = {0, "in use"};
  broken.capacity = {0, "the disk is full", Capacity::Cause::fault};
  Intake intake(&host.state, &host.settings, {&leased, &broken, &leased});
  const config::Pool pool{.name = "GPU"};
  EXPECT_EQ(intake.capacity_for(pool).reason, "the disk is full");
  intake.set_drains({.pools = {"gpu"}});
  EXPECT_EQ(intake.capacity_for(pool).cause, Capacity::Cause::drained);
  EXPECT_EQ(intake.capacity_for(config::Pool{.name = "cpu"}).cause, Capacity::Cause::fault);
  EXPECT_EQ(Intake(&host.state, &host.settings, {}).capacity_for(pool).cause, Capacity::Cause::drained);
}

}  // namespace
}  // namespace harrier::daemon
