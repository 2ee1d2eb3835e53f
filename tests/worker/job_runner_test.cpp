// "Set up job" and "Complete job": whatever a job is given it gives back, however it ends.
#include "tests/worker/job_rig.hpp"

namespace harrier::worker {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

using JobServices = JobRig;

/// A job with a tool cache, so that two of its resources show in the supervisor's calls.
class JobLife : public JobRig {
 protected:
  JobLife() {
    scratch.write("tools/Python/3/x64/python", "");
    scratch.write("tools/Python/3/x64.complete", "");
    assignment.settings.shared_tool_cache = scratch.path() / "tools";
  }

  void expect_all_given_back() const {
    EXPECT_THAT(supervisor.calls,
                ElementsAre("build", "overlay", "end_job", "remove_overlay", "end_processes", "remove_sandbox"));
    EXPECT_FALSE(is_folder(assignment.work_folder / "_temp"));
  }
};

TEST_F(JobLife, ResourcesGoBackInReverseAfterTheProcessesHaveEnded) {
  EXPECT_EQ(run("- run: note ran"), "success");
  expect_all_given_back();
}

TEST_F(JobLife, AResourceThatFailsIsGivenBackAndLaterOnesAreNot) {
  supervisor.failing.insert("build");
  EXPECT_EQ(run("- {if: always(), run: note ran}"), "failure");
  EXPECT_THAT(notes(), IsEmpty());
  EXPECT_THAT(supervisor.calls, ElementsAre("build", "end_job", "end_processes", "remove_sandbox"));
}

TEST_F(JobLife, CancellationWhileAResourceIsProvidedGivesItBackToo) {
  supervisor.slow.insert("overlay");
  cancel_after(5min);
  EXPECT_EQ(run("- {if: always(), run: note ran}"), "cancelled");
  EXPECT_THAT(notes(), IsEmpty());
  EXPECT_THAT(supervisor.calls, ElementsAre("build", "end_job", "remove_overlay", "end_processes", "remove_sandbox"));
}

TEST_F(JobLife, AFailureToGiveOneBackIsAWarningAndTheRestGoOn) {
  supervisor.failing.insert("remove_overlay");
  EXPECT_EQ(run("- run: note ran"), "success");
  EXPECT_THAT(log(), HasSubstr("##[warning]remove_overlay has failed"));
  expect_all_given_back();
}

TEST_F(JobLife, AnAbortDoesNotCutTheGivingBackShort) {
  supervisor.slow.insert("remove_overlay");
  after(5min, [this] { signals.abort(); });
  run("- run: note ran");
  expect_all_given_back();
}

TEST_F(JobLife, AFailureOfTheWorkersOwnStillStopsTheStepsAndGivesAllBack) {
  supervisor.slow.insert("remove_overlay");
  worker_fails_after = 5min;
  run(R"yaml(
    - {background: true, run: sleep 10}
    - run: sleep 10
  )yaml");
  EXPECT_THAT(notes(), ElementsAre("stopped", "stopped"));
  expect_all_given_back();
}

TEST_F(JobLife, CancellationWhileActionsAreResolvedEndsTheSetUp) {
  server.resolve_time = 10min;
  cancel_after(5min);
  EXPECT_EQ(run("- uses: acme/leaf@v1"), "cancelled");
  EXPECT_THAT(numbered_names(), ElementsAre("1 Set up job"));
  expect_all_given_back();
}

TEST_F(JobLife, CancellationWhileActionsAreDownloadedLeavesNothingInTheStore) {
  add_staged_action("acme/leaf");
  server.download_time = 10min;
  cancel_after(5min);
  EXPECT_EQ(run("- uses: acme/leaf@v1"), "cancelled");
  EXPECT_THAT(list_folder(scratch.path() / "store"), IsEmpty());
  expect_all_given_back();
}

TEST_F(JobLife, WithoutAnOverlayTheToolsAreCopied) {
  supervisor.failing = {"overlay"};
  EXPECT_EQ(run("- run: note ran"), "success");
  EXPECT_THAT(log(), HasSubstr("since overlay has failed"));
  EXPECT_TRUE(fs::is_directory(fs::symlink_status(assignment.work_folder / "_tool/Python/3/x64")));
}

TEST_F(JobLife, OnlyTheStepThatRanIntoALimitIsToldOfIt) {
  assignment.confinement.memory = 1 << 30;
  after(5min, [this] { supervisor.hits.killed_for_memory = 1; });
  run(R"yaml(
    - run: sleep 10
    - run: note next
  )yaml");
  EXPECT_THAT(report.steps.at(1).annotations,
              ElementsAre(::testing::Field(&Annotation::message, HasSubstr("out of memory"))));
  EXPECT_THAT(report.steps.at(2).annotations, IsEmpty());
}

class FaultyAction : public JobLife, public ::testing::WithParamInterface<std::pair<const char*, const char*>> {};
INSTANTIATE_TEST_SUITE_P(JobLife, FaultyAction,
                         ::testing::Values(std::pair("acme/bad@v1", "action.yml (Line: 3, Col: 3)"),
                                           std::pair("acme/loop@v1", "exceeded max depth 9"),
                                           std::pair("acme/bad/absent@v1", "Can't find 'action.yml'"),
                                           std::pair("acme/absent@v1", "download the action acme/absent@v1")));

TEST_P(FaultyAction, FailsTheJobBeforeAnyStep) {
  server.repositories["acme/bad"]["action.yml"] = "runs:\n  using: node24\n  mian: index.js\n";
  add_composite("acme/loop", "[uses: acme/loop@v1]");
  EXPECT_EQ(run(fmt::format("[run: note ran, uses: {}]", GetParam().first)), "failure");
  EXPECT_THAT(notes(), IsEmpty());
  EXPECT_THAT(log(), HasSubstr(GetParam().second));
  expect_all_given_back();
}

TEST_F(JobServices, AreStoppedEvenIfTheyFailToStart) {
  assignment.docker.settings.hooks = scratch.write("hook.sh", "note hook; exit 1");
  EXPECT_EQ(run("- run: note step", "services: {db: {image: db}}"), "failure");
  EXPECT_THAT(notes(), ElementsAre("hook", "hook"));
}

TEST_F(JobServices, AreStoppedToTheEndAfterACancellationOfTheirStart) {
  assignment.docker.settings.hooks = scratch.write("hook.sh", "sleep 10; note hook");
  cancel_after(5min);
  run("- run: note step", "services: {db: {image: db}}");
  EXPECT_THAT(notes(), ElementsAre("stopped", "hook"));
  EXPECT_EQ(statuses(), "cancelled skipped success");
}

}  // namespace
}  // namespace harrier::worker
