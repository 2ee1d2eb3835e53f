#include "executors/linux/sandbox/job_cgroup.hpp"

#include "base/error.hpp"
#include "executors/host.hpp"
#include "executors/linux/sandbox/cleanup_record.hpp"
#include "tests/support/harness.hpp"

// A host with only the second version's controllers, as a tree of plain files.
namespace harrier::executors {
namespace {

TEST(JobCgroup, WritesTheLimitsOfVersion2) {
  const testing::ScratchFolder tree;
  tree.write("scope/cgroup.controllers", "cpu memory pids");
  for (const char* file : {"cgroup.procs", "cgroup.subtree_control", "job/memory.max", "job/memory.swap.max",
                           "job/cpu.max", "job/pids.max"})
    tree.write(fs::path("scope") / file, "");
  tree.write("scope/job/cgroup.type", "domain\n");
  tree.write("scope/job/memory.events", "oom 2\noom_kill 1\n");

  const std::string mounts = fmt::format("30 1 0:26 / {} rw - cgroup2 cgroup2 rw\n", tree.path().string());
  JobCgroup cgroup(find_own_cgroups(mounts, "0::/scope\n"), "job");
  EXPECT_EQ(cgroup.create(), "v2");
  cgroup.limit_memory(1 << 30);
  cgroup.limit_cpus(1.5);
  cgroup.limit_processes(40);
  std::vector<std::string> written;
  for (const char* file : {"memory.max", "memory.swap.max", "cpu.max", "pids.max"})
    written.push_back(read_file(tree.path() / "scope/job" / file));
  EXPECT_THAT(written, ::testing::ElementsAre("1073741824", "0", "150000 100000", "40"));
  EXPECT_EQ(cgroup.killed_for_memory(), 1);
}

TEST(CleanupRecord, LeaveNoDraftOfTheirRecord) {
  const testing::ScratchFolder scratch;
  const fs::path in_the_way = scratch.write("a.json/file", "").parent_path();
  EXPECT_THROW(write_cleanup_record(in_the_way, {}), Error);
  fs::last_write_time(scratch.write("b.json.new", ""), fs::file_time_type::clock::now() - std::chrono::hours(1));
  testing::run_task(clean_up_abandoned_jobs(scratch.path(), "", Duration()));
  EXPECT_THAT(list_folder(scratch.path()), ::testing::ElementsAre(in_the_way));
}

}  // namespace
}  // namespace harrier::executors
