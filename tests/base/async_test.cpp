#include "base/async/async.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <thread>

#include "base/error.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/process.hpp"
#include "tests/support/harness.hpp"

namespace harrier {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using testing::run_task;
using Trace = std::vector<std::string>;

Task<> note(Trace* trace, std::string text) {
  co_await yield_now();
  trace->push_back(std::move(text));
}

Task<> fail(std::string message) {
  co_await yield_now();
  throw Error(message);
}

Task<int> answer() {
  co_return 42;
}

TEST(Race, AFailureWinsTooAndTheLoserIsCleanedUp) {
  Trace trace;
  EXPECT_EQ(error_of([&] { run_task(race(finally(sleep_for(1h), note(&trace, "cleaned")), fail("broken"))); }),
            "broken");
  EXPECT_THAT(trace, ElementsAre("cleaned"));
}

TEST(Timeout, GivesTheValueOrNothing) {
  EXPECT_EQ(run_task(with_timeout(answer(), 1h)), 42);
  EXPECT_FALSE(run_task(with_timeout(sleep_for(1h), 1ms)));
}

Task<> clean_up_then_go_on(Trace* trace) {
  Task<> guarded = finally(sleep_for(1h), note(trace, "cleaned"));
  try {
    co_await std::move(guarded);
  } catch (const std::exception&) {
    trace->emplace_back(is_cancellation(std::current_exception()) ? "cancelled" : "failed");
  }
  co_await note(trace, "went on");
}

TEST(Finally, CleansUpAndLeavesTheTaskCancelled) {
  Trace trace;
  run_task(with_timeout(clean_up_then_go_on(&trace), 20ms));
  EXPECT_THAT(trace, ElementsAre("cleaned", "cancelled"));
}

Task<> run_group(Trace* trace) {
  const Loop loop = co_await current_loop;
  TaskGroup group(loop);
  group.spawn_isolated("expected in this test", fail("isolated"));
  group.spawn(finally(sleep_for(1h), note(trace, "sibling cleaned")));
  Task<> body = finally(sleep_for(20ms), note(trace, "body ended"));
  co_await group.run(std::move(body));
  trace->push_back(fmt::format("{} left", group.size()));
}

TEST(TaskGroup, AnIsolatedFailureTouchesNoOtherTask) {
  Trace trace;
  run_task(run_group(&trace));
  EXPECT_THAT(trace, ElementsAre("body ended", "sibling cleaned", "0 left"));
}

TEST(RunBlocking, CancellationStopsTheThreadAndWaitsForIt) {
  bool returned = false;
  run_task(with_timeout(run_blocking([&](const std::stop_token& stop) {
                          while (!stop.stop_requested()) std::this_thread::yield();
                          returned = true;
                        }),
                        20ms));
  EXPECT_TRUE(returned);
  EXPECT_EQ(error_of([] { run_task(run_blocking([](const std::stop_token&) { throw Error("inside"); })); }), "inside");
}

TEST(RunCommand, ReturnsOutputAndExitCode) {
  const CommandOutput output =
      run_task(run_command({.program = "sh",
                            .arguments = {"sh", "-c", "read x; echo $x$A; echo e >&2; kill $$"},
                            .environment = {{"A", "b"}}},
                           "a\n"));
  EXPECT_EQ(output.out, "ab\n");
  EXPECT_EQ(output.err, "e\n");
  EXPECT_EQ(output.exit_code, 143);
  EXPECT_THAT(error_of([] { run_task(run_command({.program = "/no/such", .arguments = {"such"}})); }),
              HasSubstr("cannot start /no/such: No such file"));
}

TEST(RunCommand, LeavesNoChildWhenCancelled) {
  const testing::ScratchFolder scratch;
  const fs::path pipe = scratch.path() / "pipe";
  ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
  const Fd reader(::open(pipe.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  ProcessSpec spec{.program = "sh", .arguments = {"sh", "-c", "sleep 600 >$0 & wait", pipe}, .new_session = true};
  EXPECT_FALSE(run_task(with_timeout(run_command(std::move(spec)), 300ms)));
  ::fcntl(reader.get(), F_SETFL, 0);
  // The end comes only when no writer is left.
  EXPECT_EQ(read_all(reader.get(), "the pipe"), "");
}

Task<Trace> talk(fs::path socket) {
  const Loop loop = co_await current_loop;
  AsyncFd listener(loop, listen_locally(socket));
  std::optional<LineChannel> client(std::in_place, loop, connect_locally(socket));
  Fd accepted = co_await accept_connection(&listener);
  LineChannel server(loop, std::move(accepted));
  co_await client->send("one\ntwo");
  client.reset();
  Trace lines;
  for (int i = 0; i < 3; ++i) {
    const std::optional<std::string> line = co_await server.receive();
    lines.push_back(line.value_or("closed"));
  }
  co_return lines;
}

TEST(LocalSocket, WorksAtAPathLongerThanAnAddress) {
  const testing::ScratchFolder scratch;
  const fs::path socket = scratch.write(fs::path(std::string(200, 'x')) / "socket", "");
  EXPECT_THAT(run_task(talk(socket)), ElementsAre("one", "two", "closed"));
  EXPECT_FALSE(connect_locally(socket));
}

}  // namespace
}  // namespace harrier
