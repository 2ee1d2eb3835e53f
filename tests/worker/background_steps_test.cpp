// Steps that run beside the others.
#include "tests/worker/job_rig.hpp"

namespace harrier::worker {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using InBackground = JobRig;

TEST_F(InBackground, EffectsAreHeldBackUntilTheStepIsWaitedFor) {
  run(R"yaml(
    - {id: a, background: true, run: append GITHUB_ENV A=set; append GITHUB_OUTPUT out=1; sleep 5; note ended}
    - run: note beside; sleep 10
    - run: note before [${{ env.A }}${{ steps.a.outputs.out }}]
    - wait: a
    - run: note after [${{ env.A }}${{ steps.a.outputs.out }}]
  )yaml");
  EXPECT_THAT(notes(), ElementsAre("beside", "ended", "before []", "after [set1]"));
}

TEST_F(InBackground, ParallelStepsRunAtOnceAndTheirFailureCounts) {
  const std::string status = run(R"yaml(
    - parallel:
        - run: sleep 10; note slow; append GITHUB_ENV A=joined
        - run: sleep 5; note quick; exit 3
    - {if: failure(), run: note $A}
  )yaml");
  EXPECT_EQ(status, "failure");
  EXPECT_THAT(notes(), ElementsAre("quick", "slow", "joined"));
}

TEST_F(InBackground, OneThatNobodyWaitsForEndsBeforeThePostsAndCounts) {
  add_staged_action("acme/leaf");
  const std::string status = run(R"yaml(
    - uses: acme/leaf@v1
    - {background: true, run: sleep 10; note awaited; exit 1}
  )yaml");
  EXPECT_EQ(status, "failure");
  EXPECT_THAT(notes(), ElementsAre("pre usual", "main usual", "awaited", "post usual"));
  EXPECT_EQ(numbered_names().at(4), "5 Wait for all background steps");
}

TEST_F(InBackground, ACancelStepStopsItWithoutFailingTheJob) {
  const std::string status = run(R"yaml(
    - {id: a, background: true, run: sleep 60}
    - run: sleep 5
    - cancel: a
    - run: note ${{ steps.a.outcome }}
  )yaml");
  EXPECT_EQ(status, "success");
  EXPECT_THAT(notes(), ElementsAre("stopped", "cancelled"));
}

TEST_F(InBackground, TheyTakeTurnsWhenPlacesAreShort) {
  message.variables["system.runner.maxbackgroundsteps"].value = "1";
  run(R"yaml(
    - {background: true, run: sleep 10; note first}
    - {background: true, run: note second}
  )yaml");
  EXPECT_THAT(notes(), ElementsAre("first", "second"));
}

TEST_F(InBackground, CancellationStopsThemWhateverTheirConditionAndStartsNoneThatWaits) {
  message.variables["system.runner.maxbackgroundsteps"].value = "1";
  cancel_after(5min);
  const std::string status = run(R"yaml(
    - {background: true, if: always(), run: sleep 10; note late}
    - {background: true, if: always(), run: note second}
    - wait-all:
  )yaml");
  EXPECT_EQ(status, "cancelled");
  EXPECT_THAT(notes(), ElementsAre("stopped"));
  EXPECT_EQ(statuses(), "cancelled cancelled cancelled");
}

TEST_F(InBackground, ATimeoutFailsItAndTheStepThatWaits) {
  run(R"yaml(
    - {id: a, name: Server, background: true, timeout-minutes: 5, run: sleep 10}
    - wait: a
  )yaml");
  EXPECT_EQ(statuses(), "failure failure");
  EXPECT_THAT(log(), HasSubstr("The background step 'Server' has timed out after 5 minutes."));
}

}  // namespace
}  // namespace harrier::worker
