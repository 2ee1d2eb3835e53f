#include "hub/runs/scheduler.hpp"

#include <gmock/gmock.h>

#include "tests/support/harness.hpp"

namespace harrier::hub {
namespace {

using ::testing::HasSubstr;

/// A hub with two runners and one queued job. Time passes by moving the job's own times back.
class SchedulerBench {
 public:
  explicit SchedulerBench(const Loop& loop) : tasks(loop), scheduler(options, runners, tasks) {
    for (const char* name : {"first", "second"}) runners.store({.name = name, .labels = {{"gpu", "user"}}});
    planner::FolderWorkflowSource source(folder.path(), {});
    const char* text = "on: push\njobs: {a: {runs-on: gpu, timeout-minutes: 2, steps: [{run: make}]}}";
    scheduler.start_run(run,
                        {.workflow = planner::load_workflow("ci.yml", text, source), .github = workflow::Object()});
  }

  RunEvent job_end() const {
    for (RunEvent& event : EventDecoder().feed(read_file(folder.path() / "events"))) {
      if (event.type == RunEvent::Type::job_finished) return std::move(event);
    }
    return {};
  }

  testing::ScratchFolder folder;
  std::shared_ptr<Run> run = std::make_shared<Run>(1, folder.path());
  HubOptions options;
  Runners runners{std::nullopt};
  TaskGroup tasks;
  Scheduler scheduler;
};

/// Lets the task that watches the job act on its times.
Task<> settle(std::shared_ptr<Job> job) {
  for (int turn = 0; turn < 10; ++turn) {
    job->changed.notify_all();
    co_await yield_now();
  }
}

Task<> on_a_bench(Task<> (*test)(SchedulerBench*)) {
  const Loop loop = co_await current_loop;
  SchedulerBench bench(loop);
  Task<> testing = test(&bench);
  co_await bench.tasks.run(std::move(testing));
}

Task<> overstay(SchedulerBench* bench) {
  const std::shared_ptr<Job> job = bench->scheduler.offer_to(*bench->runners.find(1));
  bench->scheduler.start_job(job, *bench->runners.find(1), Transcript::Feed::exact);
  job->started_at -= std::chrono::minutes(1);
  co_await settle(job);
  EXPECT_FALSE(job->cancellation);
  job->started_at -= std::chrono::minutes(1);
  co_await settle(job);
  EXPECT_EQ(job->state, Job::State::running);
  job->cancellation.value().deadline -= std::chrono::minutes(5);
  co_await settle(job);
  EXPECT_EQ(bench->job_end().conclusion, "cancelled");
  EXPECT_THAT(bench->job_end().message, HasSubstr("exceeded the maximum execution time of 2m"));
  EXPECT_TRUE(bench->run->finished);
}

TEST(Scheduler, CancelsAJobThatOverstaysAndEndsItIfItsRunnerDoesNot) {
  testing::run_task(on_a_bench(overstay));
}

Task<> let_offers_lapse(SchedulerBench* bench) {
  const std::shared_ptr<Job> job = bench->scheduler.offer_to(*bench->runners.find(1));
  EXPECT_EQ(bench->scheduler.offer_to(*bench->runners.find(2)), nullptr);
  job->offer_lapses = SteadyClock::now();
  co_await settle(job);
  EXPECT_EQ(bench->scheduler.offer_to(*bench->runners.find(2)), job);
  job->queued_at -= std::chrono::hours(24);
  co_await settle(job);
  EXPECT_THAT(bench->job_end().message, HasSubstr("within 24 hours"));
}

TEST(Scheduler, OffersAJobElsewhereWhenItIsNotAcquiredAndGivesUpAfterADay) {
  testing::run_task(on_a_bench(let_offers_lapse));
}

}  // namespace
}  // namespace harrier::hub
