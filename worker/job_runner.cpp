#include "worker/job_runner.hpp"

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "worker/job_setup.hpp"
#include "worker/step_sequence.hpp"

namespace harrier::worker {
namespace {

class JobRunner {
 public:
  JobRunner(const Loop& loop, const JobState::Services& services, StringMap environment)
      : job_(services, std::move(environment)), steps_(loop, &job_) {}

  Task<> run() {
    StepLog* log = open_step(1, "Set up job", "setup_job");
    bool is_set_up = false;
    try {
      is_set_up = co_await race(set_up(log), job_.signals.wait_for_cancellation());
      if (!is_set_up) log->error("The operation was canceled.");
    } catch (const std::exception& error) {
      if (is_cancellation(std::current_exception())) throw;
      log->error(error.what());
      job_.result = Conclusion::failed;
    }
    log->complete(is_set_up ? Conclusion::succeeded : job_.status());
    if (is_set_up) {
      if (!value_or_empty(job_.message.endpoint_data, "GenerateIdTokenUrl").empty())
        co_await job_.timeline.wait_for_first_update();
      co_await steps_.run();
      co_await complete();
    }
    report.conclusion = job_.status();
  }

  Task<> clean_up() {
    co_await job_.executor.end_job();
    try {
      Task<> removing = run_blocking([this](const std::stop_token&) { job_.folders.clean_up(); });
      co_await std::move(removing);
    } catch (const Error& error) {
      log_warning("{}", error.what());
    }
  }

  protocol::JobReport report;

 private:
  StepLog* open_step(int number, std::string name, std::string action) {
    StepLog* log = job_.timeline.add_step(
        {.id = make_uuid(), .number = number, .name = std::move(name), .type = "runner", .action = std::move(action)});
    log->start();
    return log;
  }

  Task<> set_up(StepLog* log) {
    introduce_job(job_, *log);
    log->write("Prepare workflow directory");
    Task<> preparing = run_blocking([this](const std::stop_token&) { prepare_folders(job_); });
    co_await std::move(preparing);
    evaluate_job_settings(job_, *log);
    co_await steps_.prepare(log);
    conclude_setup(job_, *log);
  }

  Task<> complete() {
    StepLog* log = open_step(steps_.closing_number(), "Complete job", "complete_job");
    const bool succeeded = evaluate_job_results(job_, *log, report);
    if (!succeeded) job_.result = Conclusion::failed;
    if (!job_.signals.failure.empty()) log->annotate({.message = job_.signals.failure, .infrastructure = true});
    log->write("Cleaning up orphan processes");
    const std::vector<std::string> lines = co_await job_.executor.end_job();
    for (const std::string& line : lines) log->write(line);
    if (!job_.node20_actions.empty() && job_.message.flag("actions.runner.warnonnode20")) {
      const std::vector<std::string> actions(job_.node20_actions.begin(), job_.node20_actions.end());
      log->warning("Node.js 20 is deprecated. These actions still ask for it, so look for newer versions: " +
                   join(actions, ", "));
    }
    log->complete(succeeded ? Conclusion::succeeded : Conclusion::failed);
  }

  JobState job_;
  StepSequence steps_;
};

}  // namespace

Task<protocol::JobReport> run_job(JobState::Services services, StringMap runner_environment) {
  const Loop loop = co_await current_loop;
  JobRunner runner(loop, services, std::move(runner_environment));
  co_await finally(runner.run(), runner.clean_up());
  co_return std::move(runner.report);
}

}  // namespace harrier::worker
