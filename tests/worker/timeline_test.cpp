#include "worker/log/timeline.hpp"

#include "protocol/job/job_lock.hpp"
#include "tests/support/harness.hpp"

namespace harrier::worker {
namespace {

using namespace std::chrono_literals;
using protocol::ServiceError;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr protocol::RetryPolicy at_once{.first_wait = 1ms, .longest_wait = 1ms};

/// Fails two calls in three, some of them after they have taken effect.
struct FlakyResults final : protocol::Results {
  Task<> update_steps(std::vector<protocol::StepReport> reports) override {
    if (fails()) throw ServiceError(ServiceError::Kind::transient, "down");
    for (const protocol::StepReport& report : reports) completed[report.id] = report.completed_at.has_value();
    co_return;
  }

  Task<> store_log_block(const protocol::LogBlock* block) override {
    std::string& log = logs[block->step_id];
    if (log.size() == block->offset) log += block->text.whole();
    if (refuses || fails())
      throw ServiceError(refuses ? ServiceError::Kind::rejected : ServiceError::Kind::transient, "no");
    co_await yield_now();
  }

  Task<> finish_log(std::string step_id, std::uint64_t line_count) override {
    line_counts[step_id] = line_count;
    co_return;
  }

  Task<> store_summary(std::string, std::string) override { co_return; }
  Task<> store_diagnostics(std::string) override { co_return; }
  bool fails() { return ++calls % 3 != 0; }

  int calls = 0;
  bool refuses = false;
  std::map<std::string, std::string> logs;
  std::map<std::string, std::uint64_t> line_counts;
  std::map<std::string, bool> completed;
};

struct Rig {
  explicit Rig(Fd spool_file = open_memory_file({}))
      : timeline(&results, &feed, &masker, std::move(spool_file), at_once) {}

  void finish() {
    one->complete(Conclusion::succeeded);
    two->complete(Conclusion::failed);
    testing::run_task(race(timeline.run(), timeline.finish(1min)));
  }

  std::vector<std::string> lines_of(const std::string& step_id) {
    std::vector<std::string> lines = split_list(strip_bom(results.logs[step_id]), "\n");
    for (std::string& line : lines) line.erase(0, line.find(' ') + 1);
    return lines;
  }

  FlakyResults results;
  LiveFeed feed{nullptr, "", {}};
  Masker masker;
  Timeline timeline;
  StepLog* one = timeline.add_step({.id = "one", .number = 1});
  StepLog* two = timeline.add_step({.id = "two", .number = 2});
};

TEST(Timeline, StoresInterleavedLogsOnceAndInOrderThroughFaults) {
  Rig rig;
  std::map<std::string, std::vector<std::string>> expected;
  for (int number = 0; number < 600; ++number) {
    StepLog* step = number % 3 == 0 ? rig.two : rig.one;
    const std::string line = std::to_string(number) + std::string(9000, 'x');
    step->write(line);
    for (const std::string& log : {step->report().id, std::string()}) expected[log].push_back(line);
  }
  rig.finish();
  for (const auto& [log, lines] : expected) {
    EXPECT_TRUE(rig.lines_of(log) == lines) << log;
    EXPECT_EQ(rig.results.line_counts[log], lines.size());
  }
  EXPECT_THAT(rig.results.completed, ElementsAre(std::pair("one", true), std::pair("two", true)));
  EXPECT_THAT(rig.timeline.losses(), ElementsAre());
}

TEST(Timeline, SaysWhatAFullDiskOrARefusalLost) {
  Rig full(open_for_writing("/dev/full"));
  const std::string line(1 << 20, 'x');
  for (int number = 0; number < 20; ++number) full.one->write(line);
  full.finish();
  EXPECT_EQ(full.lines_of("one").size(), 16);
  EXPECT_THAT(full.timeline.losses(), ElementsAre(HasSubstr("No space left on device")));

  Rig refused;
  refused.results.refuses = true;
  refused.one->write("line");
  refused.finish();
  EXPECT_THAT(refused.timeline.losses(), ElementsAre(HasSubstr("was not stored: no")));
}

TEST(Timeline, MasksAndLimitsAnnotations) {
  Rig rig;
  rig.masker.add_value("secret");
  for (int number = 0; number < 12; ++number)
    rig.one->annotate({.message = "secret" + std::string(5000, 'x'), .title = "a secret"});
  rig.one->warning(" ");
  const std::vector<Annotation>& kept = rig.one->report().annotations;
  ASSERT_EQ(kept.size(), 10);
  EXPECT_EQ(kept[9].message, "***" + std::string(4093, 'x'));
  EXPECT_EQ(kept[9].title, "a ***");
  EXPECT_EQ(kept[9].start_line, 10);
}

Task<Duration> renew_by_script(int* calls) {
  if (++*calls == 1) co_return 1ms;
  throw ServiceError(*calls < 50 ? ServiceError::Kind::transient : ServiceError::Kind::not_found,
                     std::to_string(*calls));
}

TEST(JobLock, OutlastsAnOutageAndEndsWhenTheServerSaysSo) {
  int calls = 0;
  protocol::JobLock lock([&calls] { return renew_by_script(&calls); }, at_once);
  EXPECT_EQ(testing::run_task(lock.keep()), "50");
  EXPECT_TRUE(lock.held.is_set());
}

}  // namespace
}  // namespace harrier::worker
