#include "base/text/json.hpp"
#include "tests/daemon/fake_host.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Call = FakeServer::Call;
using Fault = FakeServer::Fault;

class RunnerLife : public ::testing::Test, public FakeHost {
 protected:
  Runner& listening(RunnerOptions options = {}) {
    Runner& runner = serve(stored(), std::move(options));
    pass(3s);
    return runner;
  }

  Runner& busy(RunnerOptions options = {}) {
    server.offer("a");
    return listening(std::move(options));
  }
};

Task<> give_capacity_as_the_runner_starts(FakeHost* host, int turns_later) {
  // As long as the launcher takes to prepare.
  co_await sleep_for(FakeServer::distance);
  for (int turn = 0; turn < turns_later; ++turn) co_await yield_now();
  host->set_capacity({});
}

TEST(RunnerStart, ItHearsOfCapacityThatComesInAnyTurnOfTheLoop) {
  for (int turns = 0; turns < 40; ++turns) {
    FakeHost host;
    host.set_capacity({0, "not checked yet", Capacity::Cause::in_use});
    host.simulation.start(give_capacity_as_the_runner_starts(&host, turns));
    const Runner& runner = host.serve(host.stored());
    host.pass(3s);
    EXPECT_EQ(runner.phase(), RunnerPhase::polling) << turns;
  }
}

TEST_F(RunnerLife, ItOpensPollsTakesAJobAndPollsAgain) {
  const Runner& runner = serve(stored());
  server.offer("a");
  std::vector<RunnerPhase> phases;
  for (int step = 0; step < 100; ++step) {
    if (phases.empty() || phases.back() != runner.phase()) phases.push_back(runner.phase());
    pass(5ms);
  }
  pass(1s);
  EXPECT_THAT(phases, ElementsAre(RunnerPhase::deciding, RunnerPhase::opening, RunnerPhase::polling,
                                  RunnerPhase::taking, RunnerPhase::polling));
  EXPECT_EQ(runner.status().state, RunnerState::busy);
  EXPECT_THAT(server.listening, ElementsAre("r1 Busy"));
  jobs.end("a");
  pass(1s);
  EXPECT_EQ(runner.status().state, RunnerState::idle);
  EXPECT_THAT(server.listening, ElementsAre("r1 Online"));
  EXPECT_EQ(server.calls[Call::open], 1);
}

TEST_F(RunnerLife, ACancellationReachesItsOwnJobOnce) {
  busy();
  server.cancel("other");
  server.cancel("A", "00:02:00");
  server.cancel("a");
  pass(1s);
  EXPECT_THAT(jobs.started["a"].cancellations, ElementsAre(105s));
}

TEST_F(RunnerLife, AnOfferDuringAJobWaitsForItsEnd) {
  busy();
  server.offer("a", true);
  pass(1s);
  EXPECT_EQ(jobs.started["a"].lock_checks, 0);
  server.offer("b", true);
  pass(1min);
  EXPECT_EQ(jobs.started["a"].lock_checks, 1);
  EXPECT_THAT(jobs.started["a"].cancellations, IsEmpty());
  EXPECT_THAT(server.acquired, ElementsAre("a"));
  jobs.end("a");
  pass(1s);
  EXPECT_THAT(server.acquired, ElementsAre("a", "b"));
}

TEST_F(RunnerLife, AJobThatCannotStartIsFailedWithTheReason) {
  jobs.start_error = "the disk is full";
  const Runner& runner = busy();
  EXPECT_THAT(jobs.failed["a"], HasSubstr("the disk is full"));
  EXPECT_EQ(runner.status().state, RunnerState::idle);
}

TEST_F(RunnerLife, ItRetiresAfterItsJobAndTakesNoOther) {
  busy().retire();
  server.offer("b");
  pass(1h);
  EXPECT_FALSE(run->has_ended);
  jobs.end("a");
  pass(1s);
  EXPECT_TRUE(run->has_ended);
  EXPECT_THAT(server.acquired, ElementsAre("a"));
  EXPECT_THAT(server.sessions, IsEmpty());
}

TEST_F(RunnerLife, AnEphemeralRunnerEndsWithItsJob) {
  StoredRunner once = stored();
  once.registration.ephemeral = true;
  server.offer("a");
  server.offer("b");
  serve(once);
  pass(1s);
  jobs.end("a");
  pass(1s);
  EXPECT_TRUE(run->has_ended);
  EXPECT_THAT(server.acquired, ElementsAre("a"));
}

TEST_F(RunnerLife, TheNextDaemonGoesOnWithTheJobAndItsSession) {
  busy();
  run->cancel();
  pass(1s);
  ASSERT_TRUE(run->has_ended);
  EXPECT_THAT(jobs.started["a"].cancellations, IsEmpty());
  EXPECT_EQ(listening().status().state, RunnerState::busy);
  EXPECT_EQ(server.calls[Call::open], 1);
  server.cancel("a");
  pass(1s);
  EXPECT_EQ(jobs.started["a"].cancellations.size(), 1);
}

TEST_F(RunnerLife, AJobThatCannotBeAdoptedDoesNotStopIt) {
  jobs.adopt_error = "the record is damaged";
  EXPECT_EQ(listening().status().state, RunnerState::idle);
}

TEST_F(RunnerLife, ARunnerThatMustNotLeaveItsJobCancelsIt) {
  jobs.end_when_cancelled = true;
  busy({.cancel_job_on_stop = true});
  run->cancel();
  pass(1s);
  EXPECT_TRUE(run->has_ended);
  EXPECT_THAT(jobs.started["a"].cancellations, ElementsAre(10s));
  EXPECT_THAT(server.sessions, IsEmpty());
}

TEST_F(RunnerLife, AStopDoesNotWaitForEverForAJobThatIgnoresIt) {
  busy({.cancel_job_on_stop = true});
  run->cancel();
  pass(21s);
  EXPECT_TRUE(run->has_ended);
}

TEST_F(RunnerLife, WithoutAPlaceItGoesOfflineAndComesBack) {
  const Runner& runner = listening();
  set_capacity({0, "all GPUs are leased"});
  pass(10ms);
  EXPECT_EQ(runner.phase(), RunnerPhase::leaving);
  pass(2s);
  EXPECT_EQ(runner.phase(), RunnerPhase::standing_aside);
  EXPECT_EQ(runner.status().state, RunnerState::waiting);
  EXPECT_EQ(runner.status().reason, "all GPUs are leased");
  EXPECT_THAT(server.sessions, IsEmpty());
  set_capacity({});
  pass(1s);
  EXPECT_THAT(server.listening, ElementsAre("r1 Online"));
}

TEST_F(RunnerLife, AJobThatWasOnItsWayIsTakenThoughThePlaceIsGone) {
  listening();
  server.offer("a");
  set_capacity({0, "all GPUs are leased"});
  pass(5s);
  EXPECT_TRUE(jobs.started.contains("a"));
  EXPECT_THAT(server.listening, ElementsAre("r1 Busy"));
}

TEST_F(RunnerLife, ADrainedRunnerShowsItselfSeveralTimesADayAndTakesNoJob) {
  intake.set_drains({.host = true});
  server.offer("a");
  const Runner& runner = listening();
  EXPECT_EQ(server.calls[Call::open], 0);
  pass(24h);
  EXPECT_EQ(server.calls[Call::open], 6);
  EXPECT_EQ(server.calls[Call::poll], 6);
  EXPECT_THAT(server.sessions, IsEmpty());
  EXPECT_THAT(server.acquired, IsEmpty());
  EXPECT_EQ(runner.status().state, RunnerState::drained);
  EXPECT_FALSE(runner.is_stuck());
}

TEST_F(RunnerLife, ACheckInThatFailsIsSoonMadeAgain) {
  intake.set_drains({.host = true});
  server.faults[Call::open] = Fault::broken();
  const Runner& runner = listening();
  pass(20min);
  EXPECT_EQ(server.calls[Call::poll], 1);
  EXPECT_EQ(runner.status().state, RunnerState::drained);
}

TEST_F(RunnerLife, ARunnerThatFailsLeavesItsPlaceToAnother) {
  set_capacity({1, "one GPU is free"});
  listening();
  serve(stored("r2"));
  pass(3s);
  EXPECT_THAT(server.listening, ElementsAre("r1 Online"));
  server.faults[Call::poll] = Fault::named("RunnerNotFound");
  pass(2min);
  EXPECT_THAT(server.listening, ElementsAre("r2 Online"));
}

TEST_F(RunnerLife, ANewVersionGetsANewSessionButNotUnderAJob) {
  busy();
  configure({.github = {.runner_version = "2.999.0"}});
  pass(2min);
  EXPECT_EQ(server.calls[Call::close], 0);
  jobs.end("a");
  pass(3s);
  EXPECT_EQ(server.calls[Call::open], 2);
  EXPECT_EQ(server.sessions.size(), 1);
  EXPECT_EQ(server.version_polled, "2.999.0");
}

TEST_F(RunnerLife, ARefusedVersionIsLookedUpAnewAndThenWorks) {
  configure({.github = {.runner_version = "latest"}});
  listening();
  EXPECT_EQ(server.version_polled, "2.900.0");
  server.oldest_version = server.newest_release = "2.901.0";
  server.offer("a");
  pass(1s);
  jobs.end("a");
  pass(5s);
  EXPECT_EQ(server.version_polled, "2.901.0");
  EXPECT_THAT(server.listening, ElementsAre("r1 Online"));
}

TEST_F(RunnerLife, AServerThatRepeatsItselfIsNotAskedAtFullSpeed) {
  listening();
  for (int message = 0; message < 500; ++message) server.tell("AgentRefresh", Json::object());
  pass(30s);
  EXPECT_LT(server.calls[Call::poll], 50);
}

}  // namespace
}  // namespace harrier::daemon
