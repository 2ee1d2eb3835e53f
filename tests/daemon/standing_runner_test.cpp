#include "daemon/runners/standing_runner.hpp"

#include "tests/daemon/fake_host.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Call = FakeServer::Call;
using Fault = FakeServer::Fault;

constexpr std::array registration_calls{Call::grant, Call::tenant, Call::groups, Call::find, Call::add};

/// One runner of the pool `gpu`. The waits are long since making a key takes real time.
struct StandingScene : FakeHost {
  explicit StandingScene(bool has_token = true) {
    configure({.github = {.url = std::string(FakeServer::url)}, .pools = {{.name = "gpu"}}});
    const protocol::AdminToken token{protocol::AdminToken::Kind::access_token, "pat"};
    if (has_token)
      registries[""].admin = std::make_shared<RunnerAdmin>(&state, &settings, &connections, FakeServer::url, token);
  }
  StandingScene(const StandingScene&) = delete;
  ~StandingScene() { simulation.stop(); }

  static WantedRunner wanted(std::string label, bool ephemeral = false) {
    return {.request = {.name = "r1", .labels = {std::move(label)}, .default_labels = false, .ephemeral = ephemeral},
            .pool = "gpu"};
  }

  void start(std::optional<WantedRunner> runner = wanted("gpu")) {
    standing.update(std::move(runner));
    run = &simulation.start(standing.serve());
    pass(1min);
  }

  void start_job(const std::string& id) {
    server.offer(id);
    pass(1s);
    ASSERT_TRUE(jobs.started.contains(id));
  }

  Registries registries;
  StandingRunner standing{&state, &settings, &registries, std::bind_front(&FakeHost::make_runner, this),
                          state.runner("r1")};
};

TEST(StandingRunner, NewLabelsWaitForTheJobAndSoDoesARemoval) {
  StandingScene scene;
  scene.start();
  scene.start_job("a");
  scene.standing.update(StandingScene::wanted("h100"));
  scene.pass(10min);
  EXPECT_THAT(scene.server.runners["r1"], ElementsAre("gpu"));
  scene.jobs.end("a");
  scene.pass(1min);
  EXPECT_THAT(scene.server.runners["r1"], ElementsAre("h100"));

  scene.start_job("b");
  scene.standing.update(std::nullopt);
  scene.pass(10min);
  EXPECT_EQ(scene.server.calls[Call::remove], 0);
  scene.server.faults[Call::remove] = Fault::broken(5);
  scene.jobs.end("b");
  scene.pass(1min);
  EXPECT_THAT(scene.server.runners, IsEmpty());
  EXPECT_THAT(scene.state.runners(), IsEmpty());
  EXPECT_TRUE(scene.run->has_ended);
  EXPECT_TRUE(scene.standing.is_vacant());
}

TEST(StandingRunner, AnEphemeralOneIsRegisteredAnewAfterEachJob) {
  StandingScene scene;
  scene.start(StandingScene::wanted("gpu", true));
  scene.start_job("a");
  scene.jobs.end("a");
  scene.pass(1min);
  EXPECT_EQ(scene.server.calls[Call::add], 2);
  EXPECT_THAT(scene.server.listening, ElementsAre("r1 Online"));
}

TEST(StandingRunner, OneThatTheServerDroppedIsRegisteredAgain) {
  StandingScene scene;
  scene.start();
  scene.server.faults[Call::poll] = Fault::named("RunnerNotFound");
  scene.pass(3min);
  EXPECT_EQ(scene.server.calls[Call::add], 2);
  EXPECT_EQ(scene.standing.status().state, RunnerState::idle);
}

TEST(StandingRunner, AnOutageAtAnyStepOfTheRegistrationIsOutlasted) {
  for (const Call call : registration_calls) {
    SCOPED_TRACE(static_cast<int>(call));
    StandingScene scene;
    scene.server.faults[call] = Fault::silent();
    scene.start();
    EXPECT_EQ(scene.standing.status().state, RunnerState::unregistered);
    scene.pass(3min);
    EXPECT_THAT(scene.server.listening, ElementsAre("r1 Online"));
  }
}

TEST(StandingRunner, AStopAtAnyStepOfTheRegistrationFreesItsTurn) {
  for (const Call call : registration_calls) {
    SCOPED_TRACE(static_cast<int>(call));
    StandingScene scene;
    scene.server.faults[call] = Fault::silent();
    scene.start();
    scene.run->cancel();
    scene.pass(10ms);
    EXPECT_TRUE(scene.run->has_ended);
    scene.start();
    EXPECT_THAT(scene.server.listening, ElementsAre("r1 Online"));
  }
}

TEST(StandingRunner, AWrongTokenAtTheStartIsFinal) {
  StandingScene scene;
  scene.server.faults[Call::grant] = {.status = 401, .times = FakeServer::always};
  scene.start();
  EXPECT_TRUE(scene.run->has_ended);
  EXPECT_EQ(scene.standing.status().state, RunnerState::refused);
  EXPECT_THAT(scene.standing.status().reason, HasSubstr("that the token is valid"));
}

TEST(StandingRunner, WithoutATokenItServesWhatIsStoredAndSaysWhatToRun) {
  StandingScene scene(false);
  scene.start();
  EXPECT_THAT(scene.standing.status().reason, HasSubstr("harrier register --config"));
  StoredRunner stored = scene.stored();
  stored.pool = "gpu";
  scene.state.runner("r1").create();
  scene.state.runner("r1").save_runner(stored);
  scene.start(StandingScene::wanted("another-label"));
  EXPECT_THAT(scene.server.listening, ElementsAre("r1 Online"));
  scene.standing.update(std::nullopt);
  scene.pass(5s);
  EXPECT_THAT(scene.standing.status().reason, HasSubstr("harrier unregister"));
  EXPECT_EQ(scene.state.runners().size(), 1);
}

TEST(StandingRunner, ARunnerThatCannotStartIsShownAndTriedAgain) {
  StandingScene scene;
  scene.jobs.prepare_error = "no such user";
  scene.start();
  EXPECT_EQ(scene.standing.status().reason, "no such user");
  scene.jobs.prepare_error.clear();
  scene.pass(10min);
  EXPECT_EQ(scene.standing.status().state, RunnerState::idle);
}

}  // namespace
}  // namespace harrier::daemon
