// The stages of actions, and composite actions.
#include "tests/worker/job_rig.hpp"

namespace harrier::worker {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using ActionSteps = JobRig;

TEST_F(ActionSteps, StagesRunInTheOfficialOrderAndNumbering) {
  add_staged_action("acme/leaf");
  add_composite("acme/outer", "[{uses: acme/leaf@v1, with: {label: a}}, {uses: acme/leaf@v2, with: {label: b}}]");
  run(R"yaml(
    - {uses: acme/outer@v1, name: Outer}
    - {uses: acme/leaf@v1, name: Skipped, if: false, with: {label: skipped}}
    - {uses: acme/leaf@v1, name: Last}
  )yaml");
  EXPECT_THAT(notes(), ElementsAre("pre a", "pre b", "pre skipped", "pre usual", "main a", "main b", "main usual",
                                   "post usual", "post skipped", "post b", "post a"));
  EXPECT_THAT(numbered_names(),
              ElementsAre("1 Set up job", "2 Pre Outer", "3 Pre Skipped", "4 Pre Last", "5 Outer", "6 Skipped",
                          "7 Last", "12 Post Last", "13 Post Skipped", "14 Post Outer", "15 Complete job"));
}

TEST_F(ActionSteps, APostRunsAfterAFailureUnlessItsConditionSaysOtherwise) {
  add_staged_action("acme/always");
  add_staged_action("acme/choosy", "post-if: success()");
  server.repositories["acme/always"]["main.js"] = "append GITHUB_STATE saved=state";
  server.repositories["acme/always"]["post.js"] = "note post $STATE_saved";
  run(R"yaml(
    - uses: acme/always@v1
    - uses: acme/choosy@v1
    - run: exit 1
  )yaml");
  EXPECT_THAT(notes(), ElementsAre("pre usual", "pre usual", "main usual", "post state"));
}

TEST_F(ActionSteps, CancellationInAPreSkipsTheMainAndStillRunsThePost) {
  add_staged_action("acme/leaf", "pre-if: success()");
  server.repositories["acme/leaf"]["pre.js"] = "sleep 10";
  cancel_after(5min);
  EXPECT_EQ(run("- uses: acme/leaf@v1"), "cancelled");
  EXPECT_THAT(notes(), ElementsAre("stopped", "post usual"));
}

TEST_F(ActionSteps, APostOutlastsACancellationAndItsFailureCounts) {
  add_staged_action("acme/leaf");
  server.repositories["acme/leaf"]["post.js"] = "sleep 10; exit 1";
  cancel_after(5min);
  run("- uses: acme/leaf@v1");
  EXPECT_EQ(statuses(), "success success failure");
}

TEST_F(ActionSteps, AnActionKnowsWhereItCameFrom) {
  add_staged_action("acme/leaf");
  add_composite("acme/outer", "[uses: acme/leaf@v2]");
  server.repositories["acme/leaf"]["main.js"] = "note $GITHUB_ACTION_REPOSITORY $GITHUB_ACTION_REF";
  run("- uses: acme/outer@v1");
  EXPECT_THAT(notes(), ElementsAre("pre usual", "acme/leaf v2", "post usual"));
}

TEST_F(ActionSteps, InputsThatAreDeprecatedOrUnknownAreWarnedOf) {
  add_staged_action("acme/leaf");
  run("- {uses: acme/leaf@v1, with: {old: 1, surprise: 2}}");
  EXPECT_THAT(log(), HasSubstr("'old' has been deprecated with message: use label"));
  EXPECT_THAT(log(), HasSubstr("Unexpected input(s) 'surprise', valid inputs are ['label', 'old']"));
}

TEST_F(ActionSteps, ACompositeHasItsOwnStepsInputsAndOutputs) {
  add_composite("acme/outer", "[{id: a, run: 'append GITHUB_OUTPUT out=${{ inputs.x }}; append GITHUB_ENV A=inner'}]",
                "inputs: {x: {}}, outputs: {result: {value: '${{ steps.a.outputs.out }}'}}");
  run(R"yaml(
    - {id: a, run: append GITHUB_OUTPUT out=own}
    - {id: b, uses: acme/outer@v1, with: {x: given}}
    - run: note ${{ steps.a.outputs.out }} ${{ steps.b.outputs.result }} $A
  )yaml");
  EXPECT_THAT(notes(), ElementsAre("own given inner"));
}

TEST_F(ActionSteps, ConditionsInACompositeFollowItsOwnStatus) {
  add_composite("acme/outer",
                "[{run: note first}, {run: exit 1, continue-on-error: true}, {run: note second; exit 1},"
                " {run: note skipped}, {if: failure(), run: note failure}]");
  run(R"yaml(
    - run: exit 1
    - {if: always(), uses: acme/outer@v1}
  )yaml");
  EXPECT_THAT(notes(), ElementsAre("first", "second", "failure"));
  EXPECT_EQ(statuses(), "failure failure");
}

TEST_F(ActionSteps, ACompositesTimeoutIsForAllOfItsSteps) {
  add_composite("acme/outer", "[{run: sleep 6; note first}, {run: sleep 6; note second}]");
  EXPECT_EQ(run("- {uses: acme/outer@v1, timeout-minutes: 10}"), "failure");
  EXPECT_THAT(notes(), ElementsAre("first", "stopped"));
}

TEST_F(ActionSteps, CancellationInACompositeRunsOnlyTheStepsThatAskForIt) {
  add_composite("acme/outer", "[{run: sleep 10}, {run: note usual}, {if: cancelled(), run: note cancelled}]");
  cancel_after(5min);
  run("- uses: acme/outer@v1");
  EXPECT_THAT(notes(), ElementsAre("stopped", "cancelled"));
  EXPECT_EQ(statuses(), "cancelled");
}

TEST_F(ActionSteps, ACompositesStepsAreMarkedOnRequest) {
  assignment.environment["ACTIONS_RUNNER_EMIT_COMPOSITE_MARKERS"] = "true";
  add_composite("acme/outer", "[{run: echo inside}]");
  run("- {id: a, uses: acme/outer@v1}");
  EXPECT_THAT(log(), ::testing::ContainsRegex("start-action display=Run echo inside;id=a.__run].*Z inside.*"
                                              "end-action id=a.__run;outcome=success;conclusion=success;duration_ms="));
}

TEST_F(ActionSteps, SelfMeansTheRepositoryOfTheActionAround) {
  add_composite("acme/inner", "[{run: note $GITHUB_ACTION_PATH}]");
  add_composite("acme/outer", "[{uses: $/inner}]");
  server.repositories["acme/outer"]["inner/action.yaml"] = server.repositories["acme/inner"]["action.yml"];
  message.variables["actions_self_repository"].value = "true";
  run("- uses: acme/outer@v3");
  EXPECT_THAT(notes(), ElementsAre(::testing::EndsWith("/_actions/acme/outer/v3/inner")));
}

TEST_F(ActionSteps, OneThatIsBuiltIntoTheOfficialRunnerFailsOnlyItsOwnStep) {
  server.repositories["acme/old"]["action.yml"] = "runs: {plugin: checkout}";
  run(R"yaml(
    - {uses: acme/old@v1, if: false}
    - run: note ran
    - uses: acme/old@v1
  )yaml");
  EXPECT_EQ(statuses(), "skipped success failure");
  EXPECT_THAT(log(), HasSubstr("use a later version of the action"));
}

/// A local action is loaded only when it runs, and so are the remote ones within it.
class LocalAction : public JobRig {
 protected:
  LocalAction() {
    scratch.write("work/_owner+app", "acme");
    scratch.write("work/app/app/local/action.yml", "runs: {using: composite, steps: [uses: acme/leaf@v1]}");
  }

  static constexpr const char* steps = R"yaml(
    - uses: ./local
    - {if: always(), run: note next}
  )yaml";
};

TEST_F(LocalAction, HasNoPreButAPost) {
  add_staged_action("acme/leaf");
  run(steps);
  EXPECT_THAT(notes(), ElementsAre("main usual", "next", "post usual"));
}

TEST_F(LocalAction, FailsItsStepIfADownloadDoes) {
  run(steps);
  EXPECT_EQ(statuses(), "failure success");
  EXPECT_THAT(log(), HasSubstr("download the action acme/leaf@v1"));
}

TEST_F(LocalAction, IsCancelledWhileItLoads) {
  add_staged_action("acme/leaf");
  server.download_time = 10min;
  cancel_after(5min);
  run(steps);
  EXPECT_EQ(statuses(), "cancelled success");
}

}  // namespace
}  // namespace harrier::worker
