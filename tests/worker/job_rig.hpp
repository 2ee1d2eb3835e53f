#pragma once

#include "tests/support/fake_time.hpp"
#include "tests/support/harness.hpp"
#include "tests/worker/fake_action_server.hpp"
#include "tests/worker/fake_supervisor.hpp"
#include "worker/job/job_contexts.hpp"
#include "worker/log/timeline.hpp"

namespace harrier::worker {

/// Keeps the job's log.
struct FakeResults final : protocol::Results {
  Task<> update_steps(std::vector<protocol::StepReport>) override { co_return; }
  Task<> store_log_block(const protocol::LogBlock* block) override {
    if (block->step_id.empty()) job_log += block->text.whole();
    co_return;
  }
  Task<> finish_log(std::string, std::uint64_t) override { co_return; }
  Task<> store_summary(std::string, std::string markdown) override {
    summaries += markdown;
    co_return;
  }
  Task<> store_diagnostics(std::string) override { co_return; }

  std::string job_log;
  std::string summaries;
};

/// Runs one whole job with no socket, no process and no waiting. Scripts and actions are in FakeExecutor's language.
class JobRig : public ::testing::Test {
 protected:
  JobRig();

  /// `steps` is the YAML of a job's `steps`, and `settings` its other keys on one line. Returns the job's status.
  std::string run(std::string_view steps, std::string_view settings = "");
  /// Something happens that long after the job's start.
  void after(Duration time, std::function<void()> event) { events_.emplace_back(time, std::move(event)); }
  void cancel_after(Duration time) {
    after(time, [this] { signals.cancel(); });
  }
  /// A JavaScript action, whose stages note their names and the input `label`.
  void add_staged_action(const std::string& name, std::string_view more_of_runs = "");
  /// `steps` is a list in YAML's flow style.
  void add_composite(const std::string& name, std::string_view steps, std::string_view settings = "");

  const std::vector<std::string>& notes() const { return supervisor.steps.notes; }
  const std::string& log() const { return results.job_log; }
  /// Of the steps between "Set up job" and "Complete job", as in "success skipped".
  std::string statuses() const;
  /// As in "1 Set up job".
  std::vector<std::string> numbered_names() const;

  testing::FakeTime time;
  testing::ScratchFolder scratch;
  link::Assignment assignment;
  protocol::JobMessage message = FakeActionServer::job_message();
  FakeActionServer server;
  FakeSupervisor supervisor{scratch.path()};
  FakeResults results;
  JobSignals signals;
  link::WarmReport warm;
  /// Then the job's task itself is cancelled, as by a failure of the worker's.
  Duration worker_fails_after = std::chrono::days(1);
  protocol::JobReport report;

 private:
  Task<> run_with_senders(Task<protocol::JobReport> job, Timeline* timeline);
  Task<> run_and_upload(Task<protocol::JobReport> job, Timeline* timeline);
  static Task<> happen(Duration time, std::function<void()> event);

  std::vector<std::pair<Duration, std::function<void()>>> events_;
};

}  // namespace harrier::worker
