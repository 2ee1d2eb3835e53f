#include "cli/runners/import_service.hpp"

#include "tests/support/harness.hpp"

namespace harrier::cli {
namespace {

TEST(OldService, IsReadAsSystemdReadsIt) {
  OldService service;
  service.read(
      "[Unit]\nUser=nobody\n[Service]\nExecStart=-\"/srv/a runner/run.sh\" --once\nUser = ci\n#User=root\n"
      "SupplementaryGroups=video\nEnvironment=GONE=1\nEnvironmentFile=-/etc/default/runner\n");
  service.read("[Service]\nSupplementaryGroups=docker \\\n 44\nEnvironment=\nEnvironment=\"A=b c\" D='e' F=5%%\n");
  EXPECT_EQ(service.program, "/srv/a runner/run.sh");
  EXPECT_EQ(service.user, "ci");
  EXPECT_THAT(service.groups, ::testing::ElementsAre("video", "docker", "44"));
  EXPECT_EQ(service.variables, (StringMap{{"A", "b c"}, {"D", "e"}, {"F", "5%"}}));
  EXPECT_THAT(service.variable_files, ::testing::ElementsAre("/etc/default/runner"));
}

TEST(OldService, CountsOnlyIfItStartsThatRunner) {
  const testing::ScratchFolder scratch;
  const fs::path folder = fs::canonical(scratch.path());
  EXPECT_TRUE(OldService{.program = folder / "runsvc.sh"}.starts_runner_in(folder));
  EXPECT_FALSE(OldService{.program = folder / "other/runsvc.sh"}.starts_runner_in(folder));
  OldService wrapper{.unit = "tidy.service", .program = "/bin/sh", .directory = folder};
  EXPECT_FALSE(wrapper.starts_runner_in(folder));
  wrapper.unit = "actions.runner.acme.one.service";
  EXPECT_TRUE(wrapper.starts_runner_in(folder));
}

}  // namespace
}  // namespace harrier::cli
