#include "daemon/runners/runner_versions.hpp"

#include "protocol/runner/runner_version.hpp"
#include "tests/daemon/fake_host.hpp"

namespace harrier::daemon {
namespace {

TEST(RunnerVersion, OnlyTheConfigurationCanHoldItBelowTheDefault) {
  const std::string_view usual = protocol::default_runner_version;
  EXPECT_EQ(choose_runner_version("", "", "9.0.0"), usual);
  EXPECT_EQ(choose_runner_version("", "2.99.0", ""), usual);
  EXPECT_EQ(choose_runner_version("", "2.1000.0", ""), "2.1000.0");
  EXPECT_EQ(choose_runner_version("2.99.0", "latest", "9.0.0"), "2.99.0");
  EXPECT_EQ(choose_runner_version("Latest", "8.0.0", "7.0.0"), "7.0.0");
  EXPECT_EQ(choose_runner_version("", "latest", "9.0.0"), "9.0.0");
  EXPECT_EQ(choose_runner_version("latest", "", "2.99.0"), usual);
  EXPECT_EQ(choose_runner_version("latest", "", ""), usual);
  EXPECT_EQ(choose_runner_version("latest", "", "9.0.0\r\nX: y"), usual);
}

TEST(RunnerVersion, IsThreePlainNumbers) {
  EXPECT_TRUE(protocol::is_version_number("2.338.2"));
  for (const char* other : {"", "2.338", "2.338.2.1", "v2.338.2", "2..2", "2.338.-1", "2.338.2-rc1", "9999999999.0.0"})
    EXPECT_FALSE(protocol::is_version_number(other)) << other;
}

TEST(RunnerVersion, LatestIsLookedUpDailyAndKeptThroughAnOutage) {
  using namespace std::chrono_literals;
  FakeHost host;
  host.configure({.github = {.runner_version = "latest"}});
  host.serve(host.stored("r1"));
  host.serve(host.stored("r2"));
  host.pass(1s);
  host.intake.set_drains({.host = true});
  host.server.newest_release = "2.901.0";
  host.pass(23h);
  EXPECT_EQ(host.server.calls[FakeServer::Call::release], 1);
  host.server.faults[FakeServer::Call::release] = FakeServer::Fault::broken(FakeServer::always);
  host.pass(2h);
  EXPECT_EQ(host.connections.versions().reported_by(host.stored()), "2.900.0");
  host.server.faults.clear();
  host.pass(1h);
  EXPECT_EQ(host.connections.versions().reported_by(host.stored()), "2.901.0");
}

TEST(RunnerVersion, ARefusalThatLastsStaysWithinTheAnonymousRateLimit) {
  FakeHost host;
  host.configure({.github = {.runner_version = "latest"}});
  host.server.oldest_version = "9.0.0";
  for (const char* name : {"r1", "r2", "r3", "r4"}) host.serve(host.stored(name));
  host.pass(std::chrono::hours(1));
  EXPECT_THAT(host.server.calls[FakeServer::Call::release], ::testing::AllOf(::testing::Gt(4), ::testing::Lt(20)));
}

}  // namespace
}  // namespace harrier::daemon
