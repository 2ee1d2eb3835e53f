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

constexpr std::array runner_calls{Call::token, Call::open, Call::poll, Call::acknowledge, Call::acquire, Call::close};

TEST(RunnerFaults, AnErrorAtAnyWaitCostsNoJob) {
  for (const Call call : runner_calls) {
    for (const Fault& fault : {Fault::broken(), Fault::silent(), Fault{.status = 503}, Fault{.status = 401},
                               Fault{.status = 404}, Fault{.status = 200, .body = "<html>"}}) {
      SCOPED_TRACE(fmt::format("call {}, fault {}, status {}", static_cast<int>(call), static_cast<int>(fault.kind),
                               fault.status));
      FakeHost host;
      host.server.faults[call] = fault;
      host.server.offer("a");
      Runner& runner = host.serve(host.stored());
      host.pass(5min);
      ASSERT_TRUE(host.jobs.started.contains("a"));
      host.jobs.end("a");
      host.pass(5s);
      EXPECT_EQ(runner.status().state, RunnerState::idle);
      runner.retire();
      host.pass(10s);
      EXPECT_TRUE(host.run->has_ended);
      EXPECT_EQ(host.run->error, "");
      EXPECT_GT(host.server.calls[call], 0);
    }
  }
}

TEST(RunnerFaults, AStopAtAnyMomentLosesNoJobAndLeavesNoSession) {
  for (Duration moment = 10ms; moment < 400ms; moment += FakeServer::distance) {
    SCOPED_TRACE(moment.count());
    FakeHost host;
    host.server.offer("a");
    host.serve(host.stored());
    host.pass(moment);
    host.run->cancel();
    host.pass(2s);
    EXPECT_TRUE(host.run->has_ended);
    EXPECT_EQ(host.jobs.started.size(), host.server.acquired.size());
    // Only a job keeps a session open.
    const bool knows_of_a_session = host.state.runner("r1").load_session().has_value();
    EXPECT_EQ(knows_of_a_session, !host.jobs.started.empty());
    EXPECT_EQ(host.server.sessions.size(), knows_of_a_session ? 1 : 0);
  }
}

TEST(RunnerFaults, AOneJobRunnerWhoseJobIsGoneEndsOnlyIfItsRegistrationIsToo) {
  for (const int status : {404, 409}) {
    FakeHost host;
    StoredRunner stored = host.stored();
    stored.registration.ephemeral = true;
    const Json gone{{"source", "actions-run-service"}, {"statusCode", status}};
    host.server.faults[Call::acquire] = {.status = status, .body = dump_json(gone), .times = FakeServer::always};
    host.serve(stored);
    host.server.tell("RunnerJobRequest", {{"runner_request_id", "a"}, {"run_service_url", "https://run.test/"}});
    host.pass(20s);
    EXPECT_GT(host.server.calls[Call::acquire], 0);
    EXPECT_FALSE(host.run->has_ended);
    host.server.faults[Call::token] = {
        .status = 400, .body = R"({"error":"invalid_client"})", .times = FakeServer::always};
    host.pass(2min);
    EXPECT_TRUE(host.run->has_ended);
  }
}

TEST(RunnerFaults, AStopTakesSecondsWhicheverCallHangsOrFails) {
  for (const Call call : runner_calls) {
    for (const Fault& fault : {Fault::silent(FakeServer::always), Fault::broken(FakeServer::always)}) {
      SCOPED_TRACE(fmt::format("call {}, fault {}", static_cast<int>(call), static_cast<int>(fault.kind)));
      FakeHost host;
      host.server.faults[call] = fault;
      if (call != Call::close) host.server.offer("a");
      host.serve(host.stored());
      host.pass(3s);
      host.run->cancel();
      host.pass(6s);
      EXPECT_TRUE(host.run->has_ended);
    }
  }
}

TEST(RunnerFaults, AStopEndsEachWaitOfARunnerWithNoPlace) {
  for (const auto& [moment, phase] : {std::pair<Duration, RunnerPhase>{10ms, RunnerPhase::leaving},
                                      {1h, RunnerPhase::standing_aside},
                                      {4h + 61s, RunnerPhase::checking_in}}) {
    FakeHost host;
    const Runner& runner = host.serve(host.stored());
    host.pass(1s);
    host.set_capacity({0, "in use"});
    host.server.faults[Call::open] = Fault::silent();
    host.pass(moment);
    EXPECT_EQ(runner.phase(), phase);
    host.run->cancel();
    // A session that is being opened is waited for, so that it can be closed.
    host.pass(phase == RunnerPhase::checking_in ? 6s : 1s);
    EXPECT_TRUE(host.run->has_ended);
    EXPECT_THAT(host.server.sessions, IsEmpty());
  }
}

TEST(RunnerFaults, EachLastingRefusalIsNamedAskedSeldomAndOutlived) {
  struct Case {
    Call call;
    Fault fault;
    RunnerState state;
    std::string fix;
  };
  const std::string wrong_time = R"({"error_description": "Current server time is 2026"})";
  for (Case known : std::vector<Case>{
           {Call::open, Fault::broken(), RunnerState::unreachable, "the connection broke"},
           {Call::open, {.status = 409}, RunnerState::session_conflict, "stop it"},
           {Call::open, {.status = 403}, RunnerState::refused, "register --replace"},
           {Call::token, {.status = 400, .body = wrong_time}, RunnerState::wrong_clock, "timedatectl"},
           {Call::poll, Fault::named("RunnerVersionTooOld"), RunnerState::version_refused, "runner_version"},
           {Call::poll, Fault::named("RunnerNotFound"), RunnerState::removed, "register --replace"}}) {
    SCOPED_TRACE(state_name(known.state));
    FakeHost host;
    known.fault.times = FakeServer::always;
    host.server.faults[known.call] = known.fault;
    const Runner& runner = host.serve(host.stored());
    host.pass(10min);
    EXPECT_EQ(runner.status().state, known.state);
    EXPECT_THAT(runner.status().reason, HasSubstr(known.fix));
    EXPECT_LT(host.server.calls[known.call], 100);
    host.server.faults.clear();
    host.pass(11min);
    EXPECT_EQ(runner.status().state, RunnerState::idle);
    EXPECT_THAT(host.server.listening, ElementsAre("r1 Online"));
  }
}

TEST(RunnerFaults, ItGivesUpOnlyWhereItIsToldToAndNeverUnderAJob) {
  FakeHost host;
  host.server.offer("a");
  const Runner& runner = host.serve(host.stored(), {.give_up_in = {RunnerState::removed}});
  host.pass(1s);
  host.server.tell("RunnerShutdown", Json::object());
  host.server.faults[Call::open] = Fault::named("RunnerNotFound", FakeServer::always);
  host.pass(1h);
  EXPECT_FALSE(host.run->has_ended);
  host.jobs.end("a");
  host.pass(1s);
  EXPECT_TRUE(host.run->has_ended);
  EXPECT_EQ(runner.status().state, RunnerState::removed);
}

TEST(RunnerFaults, ARefusalWithNoNameLeavesAJobsSessionOpen) {
  FakeHost host;
  host.server.offer("a");
  host.serve(host.stored());
  host.pass(1s);
  host.server.faults[Call::poll] = {.status = 404, .times = 3};
  host.pass(5min);
  EXPECT_EQ(host.server.calls[Call::close], 0);
  EXPECT_THAT(host.server.listening, ElementsAre("r1 Busy"));
}

TEST(RunnerFaults, ASessionThatExpiredIsOpenedAgain) {
  FakeHost host;
  host.serve(host.stored());
  host.pass(1s);
  host.server.sessions.clear();
  host.pass(1min);
  EXPECT_EQ(host.server.calls[Call::open], 2);
  EXPECT_THAT(host.server.listening, ElementsAre("r1 Online"));
}

TEST(RunnerFaults, ATokenThatExpiredIsRenewedWithinTheSession) {
  FakeHost host;
  host.server.faults[Call::poll] = {.status = 401};
  host.serve(host.stored());
  host.pass(1s);
  EXPECT_EQ(host.server.calls[Call::token], 2);
  EXPECT_EQ(host.server.calls[Call::open], 1);
  EXPECT_THAT(host.server.listening, ElementsAre("r1 Online"));
}

TEST(RunnerFaults, AnOfferThatAnotherRunnerTookIsLetGo) {
  FakeHost host;
  host.server.faults[Call::acquire] = {.status = 409,
                                       .body = R"({"source": "actions-run-service", "statusCode": 409})"};
  host.server.offer("a");
  host.server.offer("b");
  host.serve(host.stored());
  host.pass(1s);
  EXPECT_THAT(host.server.acquired, ElementsAre("b"));
}

TEST(RunnerFaults, AHostThatCannotBePreparedNeverListens) {
  FakeHost host;
  host.jobs.prepare_error = "no such user";
  host.serve(host.stored());
  host.pass(1s);
  EXPECT_EQ(host.run->error, "no such user");
  EXPECT_EQ(host.server.calls[Call::open], 0);
}

}  // namespace
}  // namespace harrier::daemon
