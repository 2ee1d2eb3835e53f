#include "daemon/runners/runner_versions.hpp"

#include "protocol/runner/runner_version.hpp"
#include "tests/support/harness.hpp"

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

}  // namespace
}  // namespace harrier::daemon
