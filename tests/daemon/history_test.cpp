#include <random>

#include "base/text/json.hpp"
#include "daemon/history/history_reader.hpp"
#include "daemon/history/history_store.hpp"
#include "daemon/history/open_jobs.hpp"
#include "tests/support/harness.hpp"

namespace harrier::daemon {
namespace {

class History : public ::testing::Test {
 protected:
  /// On two devices, of which the first is half busy and the second does not say.
  static JobEntry job_between(int number, std::int64_t began, std::int64_t ended) {
    return {.id = std::to_string(number),
            .repository = fmt::format("acme/r{}", number % 3),
            .began = began,
            .ended = ended,
            .result = "succeeded",
            .devices = {{.name = "gpu0", .began = began, .ended = ended, .utilisation = 50},
                        {.name = "gpu1", .began = began, .ended = ended}}};
  }

  testing::ScratchFolder scratch_;
  StateFolder state_{scratch_.path()};
  std::int64_t now_ = unix_milliseconds();
};

TEST_F(History, UsageIsExactFromAnyMomentThoughItIsSummedByTheDay) {
  std::seed_seq seed{1};
  std::mt19937_64 random(seed);
  const auto up_to_days = [&random](int days) {
    return static_cast<std::int64_t>(random() % (days * day_in_milliseconds));
  };
  HistoryBatch batch;
  for (int number = 0; number < 60; ++number) {
    const std::int64_t ended = now_ - up_to_days(10);
    batch.jobs.push_back(job_between(number, ended - up_to_days(3), ended));
  }
  // The second time changes nothing, as after a crash between the commit and the removal of the jobs' files.
  for (int time = 0; time < 2; ++time) store_history(state_.history_file(), batch, 1000);
  for (int round = 0; round < 20; ++round) {
    const std::int64_t since = now_ - up_to_days(12);
    std::int64_t time = 0;
    std::int64_t jobs = 0;
    for (const JobEntry& job : batch.jobs) {
      if (job.repository != "acme/r1" || job.ended < since) continue;
      time += job.ended - std::max(job.began, since);
      ++jobs;
    }
    const Usage usage = HistoryReader(state_).usage("repository", since)["acme/r1"];
    EXPECT_EQ(std::tuple(usage.jobs, usage.in_jobs, usage.leased, usage.measured),
              std::tuple(jobs, time, 2 * time, time));
    EXPECT_DOUBLE_EQ(usage.busy, static_cast<double>(time) / 2);
  }
}

TEST_F(History, AJobThatARebootCutOffEndsWhenItWasLastSeen) {
  const OpenJobs open(state_.open_jobs());
  const std::int64_t began = now_ - 3'600'000;
  open.save({{.id = "cut", .repository = "acme/r", .began = began}});
  const link::JobNotes notes{began + 600'000, {{.name = "gpu0", .began = began}}, "not what a worker writes"};
  write_file(open.notes_file("cut"), link::encode_notes(notes));
  EXPECT_EQ(HistoryReader(state_).usage("device", 0).at("gpu0").leased, 600'000);
  EXPECT_TRUE(HistoryReader(state_).jobs({}, 10).empty());
}

TEST_F(History, NoCellOfTheCsvIsAFormulaAndAnUnknownFigureIsNoZero) {
  UsageByName totals;
  for (const char* name : {"=1", "+1", "-1", "@a", "\t=1", " =1"}) totals[name] = {.jobs = 1, .leased = 3'600'000};
  const std::vector<std::string> lines = split_list(usage_csv("pool", usage_json(totals)), "\n");
  ASSERT_EQ(lines.size(), 7);
  for (const std::string& line : std::span(lines).subspan(1))
    EXPECT_THAT(line, ::testing::AllOf(::testing::StartsWith("\"'"), ::testing::EndsWith("\",1,0.000000,1.000000,")));
  EXPECT_THAT(usage_csv("pool", usage_json({{"a\",\n=b", {}}})), ::testing::HasSubstr("\n\"a\"\", =b\",0,"));
}

}  // namespace
}  // namespace harrier::daemon
