#include "daemon/resources/runner_health.hpp"

#include "tests/support/harness.hpp"
#include "tests/support/simulation.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

class WatchedRunner : public ::testing::Test {
 protected:
  WatchedRunner() {
    configure(0);
    health_.watch(place_, std::bind_front(&WatchedRunner::try_a_job, this));
    simulation_.start(health_.run());
  }
  ~WatchedRunner() override { simulation_.stop(); }

  void configure(int most_failures) {
    place_.pool = {.name = "p", .on_demand = true, .most_failures = most_failures};
    settings_.replace({.config = {.pools = {place_.pool}, .disks = {.min_free = 0}}});
  }

  void run_job(const std::string& result, const std::string& host_fault = {}) {
    JobPlace job = place_;
    health_.begin_job(job);
    job.result = result;
    job.host_fault = host_fault;
    simulation_.start(health_.end_job(job, false));
    simulation_.pass(1ms);
  }

  Task<std::string> try_a_job() {
    ++trials_;
    co_return fault_of_trial_;
  }

  std::string reason() const { return health_.capacity_of("R1").reason; }

  testing::Simulation simulation_;
  testing::ScratchFolder scratch_;
  Settings settings_{{}};
  RunnerHealth health_{simulation_.loop(), &settings_, [] {}};
  JobPlace place_{"r1", {}, RunnerFolder(scratch_.path() / "runner"), scratch_.path() / "work/r1"};
  std::string fault_of_trial_;
  int trials_ = 0;
};

TEST_F(WatchedRunner, IsWithdrawnAfterAFaultOfTheHostUntilATrialPasses) {
  fault_of_trial_ = "no cgroup";
  run_job("failed", "cannot start");
  simulation_.pass(1h);
  EXPECT_THAT(reason(), HasSubstr("no cgroup"));
  EXPECT_EQ(health_.capacity_for(place_.pool).jobs, 0);
  EXPECT_NE(health_.capacity_of("r2").jobs, 0);
  EXPECT_LT(trials_, 40);
  fault_of_trial_.clear();
  simulation_.pass(6min);
  EXPECT_EQ(reason(), "");
}

TEST_F(WatchedRunner, TakesFewJobsIfTheTrialMissesTheFault) {
  int failed = 0;
  for (; simulation_.elapsed() < 10min; simulation_.pass(1s)) {
    if (!reason().empty()) continue;
    run_job("failed", "cannot start");
    ++failed;
  }
  EXPECT_GT(failed, 3);
  EXPECT_LT(failed, 12);
}

TEST_F(WatchedRunner, IsWithdrawnForFailedJobsOnlyIfTheOperatorAsks) {
  for (int job = 0; job < 5; ++job) run_job("failed");
  EXPECT_EQ(reason(), "");
  EXPECT_EQ(trials_, 0);
  run_job("succeeded");
  configure(2);
  for (const char* result : {"failed", "canceled"}) run_job(result);
  EXPECT_EQ(reason(), "");
  run_job("failed");
  simulation_.pass(1h);
  health_.resume("other");
  EXPECT_THAT(reason(), HasSubstr("last 2 job(s) failed"));
  health_.resume("P");
  EXPECT_EQ(reason(), "");
}

TEST_F(WatchedRunner, IsWithdrawnWhileItsWorkFolderLeadsNowhere) {
  fs::create_directory_symlink("disk", scratch_.path() / "work");
  simulation_.pass(20s);
  EXPECT_THAT(reason(), HasSubstr("work is no folder"));
  make_directories(scratch_.path() / "disk");
  simulation_.pass(2s);
  EXPECT_EQ(reason(), "");
}

}  // namespace
}  // namespace harrier::daemon
