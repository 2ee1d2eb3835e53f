// Which steps run, how they end, and what they pass on.
#include "tests/worker/job_rig.hpp"

namespace harrier::worker {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

using StepLoop = JobRig;

TEST_F(StepLoop, ConditionsFollowTheJobsStatus) {
  const std::string status = run(R"yaml(
    - {if: failure(), run: note early}
    - run: note ${{ job.status }}; exit 3
    - run: note usual
    - {if: cancelled(), run: note cancelled}
    - if: failure()
      run: note ${{ job.status }}
    - {if: always(), run: note always}
  )yaml");
  EXPECT_EQ(status, "failure");
  EXPECT_THAT(notes(), ElementsAre("success", "failure", "always"));
  EXPECT_EQ(statuses(), "skipped failure skipped skipped success success");
  EXPECT_THAT(log(), HasSubstr("##[error]Process completed with exit code 3."));
}

TEST_F(StepLoop, AFaultyExpressionOrAProcessThatCannotStartFailsOnlyItsStep) {
  run(R"yaml(
    - {if: "fromJSON('{')", run: note condition}
    - {if: always(), env: {A: "${{ fromJSON('{') }}"}, run: note env}
    - {if: always(), run: nonsense}
    - {if: always(), run: note last}
  )yaml");
  EXPECT_THAT(notes(), ElementsAre("last"));
  EXPECT_EQ(statuses(), "failure failure failure success");
  EXPECT_THAT(log(), HasSubstr("##[error]nonsense cannot be started"));
}

TEST_F(StepLoop, ContinueOnErrorChangesTheConclusionAndNotTheOutcome) {
  const std::string status = run(R"yaml(
    - id: a
      run: append GITHUB_OUTPUT known=yes; exit 1
      continue-on-error: ${{ steps.a.outputs.known == 'yes' }}
    - run: note ${{ steps.a.outcome }} ${{ steps.a.conclusion }}
  )yaml");
  EXPECT_EQ(status, "success");
  EXPECT_THAT(notes(), ElementsAre("failure success"));
}

TEST_F(StepLoop, ContinueOnErrorThatIsFalseOrFaultyLetsTheStepFail) {
  run(R"yaml(
    - {run: exit 1, continue-on-error: false}
    - {if: always(), run: exit 1, continue-on-error: "${{ fromJSON('{') }}"}
  )yaml");
  EXPECT_EQ(statuses(), "failure failure");
  EXPECT_THAT(log(), HasSubstr("whether to continue on error"));
}

TEST_F(StepLoop, ATimeoutStopsAndFailsOnlyAStepThatOutlastsIt) {
  const std::string status = run(R"yaml(
    - {timeout-minutes: 10, run: sleep 5; note in time}
    - {name: Slow, timeout-minutes: 10, run: append GITHUB_ENV A=kept; sleep 15; note late}
    - {if: failure(), run: note $A}
  )yaml");
  EXPECT_EQ(status, "failure");
  EXPECT_THAT(notes(), ElementsAre("in time", "stopped", "kept"));
  EXPECT_THAT(log(), HasSubstr("The action 'Slow' has timed out after 10 minutes."));
}

TEST_F(StepLoop, CancellationStopsTheRunningStepAndRunsThoseThatAskForIt) {
  cancel_after(5min);
  const std::string status = run(R"yaml(
    - {run: sleep 10; note late, continue-on-error: true}
    - run: note usual
    - {if: failure(), run: note failure}
    - if: cancelled()
      run: sleep 10; note ${{ job.status }}
  )yaml");
  EXPECT_EQ(status, "cancelled");
  EXPECT_THAT(notes(), ElementsAre("stopped", "cancelled"));
  EXPECT_EQ(statuses(), "cancelled skipped skipped success");
}

TEST_F(StepLoop, CancellationSparesARunningStepWhoseConditionStillHolds) {
  cancel_after(5min);
  EXPECT_EQ(run("- {if: always(), run: sleep 10; note survived}"), "cancelled");
  EXPECT_THAT(notes(), ElementsAre("survived"));
}

TEST_F(StepLoop, AnAbortStopsEveryStepButTheOperatorsLastHook) {
  assignment.settings.completed_hook = scratch.write("completed.sh", "sleep 10; note hook");
  after(5min, [this] { signals.abort("The host shuts down."); });
  const std::string status = run(R"yaml(
    - {if: always(), run: sleep 10}
    - {if: always(), run: note always}
  )yaml");
  EXPECT_EQ(status, "failure");
  EXPECT_THAT(notes(), ElementsAre("stopped", "hook"));
  EXPECT_THAT(log(), HasSubstr("##[error]The host shuts down."));
}

TEST_F(StepLoop, HooksSurroundTheStepsAndOutlastACancellation) {
  assignment.settings.started_hook = scratch.write("started.sh", "sleep 10; note started; append GITHUB_ENV A=hook");
  assignment.settings.completed_hook = scratch.write("completed.js", "note completed");
  cancel_after(5min);
  run("- {if: always(), run: note $A}");
  EXPECT_THAT(notes(), ElementsAre("started", "hook", "completed"));
}

TEST_F(StepLoop, AHookThatFailsFailsTheJob) {
  assignment.settings.started_hook = scratch.write("started.sh", "exit 1");
  EXPECT_EQ(run("- run: note step"), "failure");
  EXPECT_EQ(statuses(), "failure skipped");
}

TEST_F(StepLoop, FileCommandsReachOnlyLaterSteps) {
  assignment.environment["PATH"] += ":/base";
  run(R"yaml(
    - id: a
      run: >
        append GITHUB_ENV A=step; append GITHUB_ENV B=step; append GITHUB_OUTPUT out=1; append GITHUB_PATH /one;
        append GITHUB_PATH /two; append GITHUB_PATH /one; append GITHUB_STEP_SUMMARY done; note $A
    - env: {B: own}
      run: note $A $B ${{ steps.a.outputs.out }}; note $PATH
  )yaml",
      "env: {A: job}");
  EXPECT_THAT(notes(), ElementsAre("job", "step own 1", "/one:/two:" + assignment.environment["PATH"]));
  EXPECT_EQ(results.summaries, "done\n");
}

TEST_F(StepLoop, AFaultyCommandFileFailsTheStepAndTheOthersAreStillRead) {
  run(R"yaml(
    - {id: a, run: append GITHUB_ENV nonsense; append GITHUB_OUTPUT out=kept}
    - {if: failure(), run: "note ${{ steps.a.outputs.out }}"}
  )yaml");
  EXPECT_THAT(notes(), ElementsAre("kept"));
  EXPECT_THAT(log(), HasSubstr("Unable to process file command 'env'"));
}

TEST_F(StepLoop, TheJobsOutputsLeaveSecretsOut) {
  assignment.environment["SECRET"] = "hunter2";
  assignment.environment["MASK"] = "::add-mask::hunter2";
  assignment.environment["PAIR"] = "hidden=hunter2";
  run("- {id: a, run: echo $MASK; echo is $SECRET; append GITHUB_OUTPUT $PAIR; append GITHUB_OUTPUT shown=1}",
      "outputs: {hidden: '${{ steps.a.outputs.hidden }}', shown: '${{ steps.a.outputs.shown }}'}");
  EXPECT_THAT(report.outputs, ElementsAre(std::pair("shown", "1")));
  EXPECT_THAT(log(), HasSubstr("is ***"));
  EXPECT_THAT(log(), Not(HasSubstr("hunter2")));
}

TEST_F(StepLoop, AFaultyJobOutputFailsTheJob) {
  EXPECT_EQ(run("- run: note ran", R"yaml(outputs: {a: "${{ fromJSON('{') }}"})yaml"), "failure");
  EXPECT_EQ(statuses(), "success");
}

TEST_F(StepLoop, DeclaredArtifactsAreListedForLaterSteps) {
  assignment.environment["ACTIONS_RUNNER_ALLOW_ARTIFACTS_FILE"] = "1";
  assignment.environment["IMAGE"] = "ghcr.example/a@sha256:" + std::string(64, '0');
  assignment.environment["WHEEL"] = scratch.write("empty.whl", "");
  std::string listed;
  after(5min, [this, &listed] { listed = read_file(notes().at(0)); });
  run(R"yaml(
    - run: append GITHUB_ARTIFACTS $WHEEL; append GITHUB_ARTIFACTS $IMAGE
    - run: note $GITHUB_ARTIFACTS_LIST; sleep 10; append GITHUB_ARTIFACTS a=b
  )yaml");
  EXPECT_THAT(listed, HasSubstr(R"({"name":"empty.whl","digest":"sha256:e3b0c442)"));
  EXPECT_THAT(listed, HasSubstr(R"("kind":"oci"}]})"));
  EXPECT_EQ(statuses(), "success failure");
  EXPECT_THAT(log(), HasSubstr("entry on line 1"));
}

}  // namespace
}  // namespace harrier::worker
