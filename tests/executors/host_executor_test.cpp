#include "executors/linux/process/host_executor.hpp"

#include "executors/linux/process/process_table.hpp"
#include "tests/support/harness.hpp"

namespace harrier::executors {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

struct Recorder final : OutputSink {
  void on_output(const Output& output) override {
    text.append(output.out).append(output.err);
    if (contains(text, "ready")) ready.set();
  }
  std::string text;
  Event ready;
};

StepCommand shell(std::string script) {
  return {.program = "/bin/sh",
          .arguments = {"-c", std::move(script)},
          .environment = {{"PATH", "/usr/bin:/bin"}},
          .directory = "/"};
}

std::vector<std::string> processes_named(std::string_view name) {
  std::vector<std::string> names;
  for (const ProcessEntry& process : descendants_of(process_id())) {
    if (process.name == name) names.emplace_back(process.name);
  }
  return names;
}

struct Observed {
  std::string output;
  std::vector<std::string> sleepers_after_cancel;
  std::vector<std::string> farewell;
};

Task<Observed> leave_a_daemon_then_cancel(fs::path helper_folder, std::string script) {
  const Loop loop = co_await current_loop;
  const HostOptions options{.helper_folder = std::move(helper_folder), .graces = {500ms, 500ms, 10ms}};
  const std::unique_ptr<Executor> executor = make_host_executor(loop, options);
  Recorder recorder;
  Task<int> first =
      executor->run(shell("setsid sleep 600 & until grep -qx sleep /proc/$!/comm; do :; done"), &recorder);
  co_await std::move(first);
  std::optional<int> exit_code;
  Task<bool> second =
      race(store_result(executor->run(shell(std::move(script)), &recorder), &exit_code), recorder.ready.wait());
  co_await std::move(second);
  Observed observed{recorder.text, processes_named("sleep")};
  observed.farewell = co_await executor->end_job();
  co_return observed;
}

/// With keepers from the step helper, and with forked ones.
class Keepers : public ::testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(HostExecutor, Keepers, ::testing::Bool());

TEST_P(Keepers, CancellationClimbsTheLadderAndSparesEarlierSteps) {
  const testing::ScratchFolder scratch;
  const Observed observed =
      testing::run_task(leave_a_daemon_then_cancel(GetParam() ? scratch.path() : "",
                                                   "trap 'echo INT' INT; trap 'echo TERM' TERM; (trap '' INT TERM; env "
                                                   "-i setsid sleep 600 &); sleep 600 & echo ready;"
                                                   "while :; do sleep 600 & wait; done"));
  EXPECT_THAT(split_list(observed.output, "\n"), ::testing::IsSupersetOf({"INT", "TERM"}));
  EXPECT_THAT(observed.sleepers_after_cancel, ElementsAre("sleep"));
  EXPECT_THAT(observed.farewell, ElementsAre(HasSubstr("(sleep)")));
  EXPECT_THAT(descendants_of(process_id()), IsEmpty());
}

}  // namespace
}  // namespace harrier::executors
