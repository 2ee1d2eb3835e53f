#include "tests/daemon/fake_host.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Call = FakeServer::Call;
using Fault = FakeServer::Fault;

class SessionLife : public ::testing::Test, public FakeHost {
 protected:
  SessionLife() { folder.create(); }
  RunnerSession make_session() { return {connections.for_runner(runner), runner.registration, folder}; }

  /// Returns its error.
  std::string finish(Task<> task, Duration limit = 1s) {
    const testing::Simulation::Run& started = simulation.start(std::move(task));
    pass(limit);
    EXPECT_TRUE(started.has_ended);
    return started.error;
  }

  StoredRunner runner = stored();
  RunnerFolder folder = state.runner("r1");
};

TEST_F(SessionLife, AnotherProcessCanCloseWhatThisOneOpened) {
  RunnerSession first = make_session();
  RunnerSession second = make_session();
  EXPECT_EQ(finish(first.open()), "");
  second.restore();
  EXPECT_TRUE(second.is_open());
  finish(second.close());
  EXPECT_FALSE(second.is_open());
  EXPECT_THAT(server.sessions, IsEmpty());
  EXPECT_FALSE(folder.load_session());
}

TEST_F(SessionLife, ADamagedFileMeansANewSession) {
  scratch.write(folder.path() / "session.json", "{");
  RunnerSession session = make_session();
  session.restore();
  EXPECT_FALSE(session.is_open());
  EXPECT_EQ(finish(session.open()), "");
}

TEST_F(SessionLife, OneThatCannotBeClosedIsKeptAndUsed) {
  for (const Fault& fault : {Fault::silent(), Fault::broken()}) {
    RunnerSession session = make_session();
    finish(session.open());
    configure({.github = {.runner_version = fmt::format("3.0.{}", server.sessions.size())}});
    EXPECT_TRUE(session.is_outdated());
    server.faults[Call::close] = fault;
    EXPECT_EQ(finish(session.close(), 2100ms), "");
    EXPECT_TRUE(session.is_open());
    EXPECT_FALSE(session.is_outdated());
  }
}

TEST_F(SessionLife, ItTriesTheMigratedAddressAndTheOldOneByTurns) {
  runner.registration.migrated_address = {.broker_url = "https://new-broker.test/"};
  RunnerSession session = make_session();
  server.faults[Call::open] = Fault::broken();
  EXPECT_THAT(finish(session.open()), HasSubstr("the connection broke"));
  finish(session.open());
  EXPECT_FALSE(folder.load_session().value().is_migrated);
  server.faults[Call::open] = Fault::broken();
  finish(session.open());
  server.faults[Call::open] = {.status = 409};
  finish(session.open());
  finish(session.open());
  EXPECT_TRUE(folder.load_session().value().is_migrated);
}

TEST_F(SessionLife, ACheckInClosesItsSessionHoweverItEnds) {
  RunnerSession session = make_session();
  server.oldest_version = "9.0.0";
  EXPECT_THAT(finish(session.check_in()), HasSubstr("cannot ask for jobs"));
  EXPECT_THAT(server.sessions, IsEmpty());

  server.oldest_version = "2.0.0";
  testing::Simulation::Run& checking = simulation.start(session.check_in());
  pass(150ms);
  EXPECT_EQ(server.listening.count("r1 Busy"), 1);
  checking.cancel();
  pass(1s);
  EXPECT_THAT(server.sessions, IsEmpty());
}

TEST_F(SessionLife, ARefreshThatFailsChangesNothing) {
  runner.registration.pipelines_url = "https://pipelines.test/";
  RunnerSession session = make_session();
  finish(session.open());
  EXPECT_EQ(finish(session.refresh_config({"a/b/c/1", "runner", "pipelines"})), "");
  EXPECT_FALSE(session.is_outdated());
}

}  // namespace
}  // namespace harrier::daemon
