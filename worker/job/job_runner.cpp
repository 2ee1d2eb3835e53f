#include "worker/job/job_runner.hpp"

#include <array>

#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "worker/job/job_containers.hpp"
#include "worker/job/job_setup.hpp"
#include "worker/resources/job_isolation.hpp"
#include "worker/steps/step_sequence.hpp"

namespace harrier::worker {
namespace {

void warn_of_node20(const JobState& job, StepLog& log) {
  constexpr std::string_view more =
      "For more information see: "
      "https://github.blog/changelog/2025-09-19-deprecation-of-node-20-on-github-actions-runners/";
  const auto listed = [](const auto& names) { return join(std::vector(names.begin(), names.end()), ", "); };
  const auto date = [&job](std::string_view variable, const char* usual) {
    const std::string given = job.message.variable(variable);
    return given.empty() ? usual : given;
  };
  if (!job.actions_left_on_node20.empty() && job.message.flag("actions.runner.warnonnode20")) {
    log.warning(fmt::format(
        "Node.js 20 actions are deprecated. These ran on Node.js 20, so look for newer versions: {}. Node.js 24 is the "
        "default from {}, and Node.js 20 is removed on {}. FORCE_JAVASCRIPT_ACTIONS_TO_NODE24=true opts in before "
        "then, and ACTIONS_ALLOW_USE_UNSECURE_NODE_VERSION=true opts out in between. {}",
        listed(job.actions_left_on_node20), date("actions_runner_node24_default_date", "June 16th, 2026"),
        date("actions_runner_node20_removal_date", "September 23rd, 2026"), more));
  }
  if (!job.actions_moved_to_node24.empty()) {
    log.warning(fmt::format(
        "Node.js 20 is deprecated. The following actions target Node.js 20 but are being forced to run on Node.js 24: "
        "{}. {}",
        listed(job.actions_moved_to_node24), more));
  }
}

class JobRunner {
 public:
  JobRunner(const Loop& loop, const JobState::Services& services, JobIsolation* isolation, StringMap environment)
      : job_(services, std::move(environment)),
        devices_(make_device_resource(loop)),
        caches_(make_cache_resource()),
        isolation_(isolation),
        tools_(make_tool_resource(isolation)),
        engine_(make_engine_resource(loop, isolation)),
        containers_(loop, &job_),
        steps_(loop, &job_) {
    job_.containers = &containers_;
  }

  Task<> run() {
    StepLog* log = open_step(1, "Set up job", "setup_job");
    bool is_set_up = false;
    try {
      is_set_up = co_await race(set_up(log), job_.signals.wait_for_cancellation());
      if (!is_set_up) log->error("The operation was canceled.");
    } catch (const std::exception& error) {
      if (is_cancellation(std::current_exception())) throw;
      log->annotate({.message = error.what(), .infrastructure = dynamic_cast<const HostFault*>(&error) != nullptr});
      job_.result = Conclusion::failed;
    }
    if (!is_set_up) co_await take_all_back(log);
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
    // Only a failure of the worker's own leaves anything by now.
    if (!provided_.empty()) {
      StepLog* log = open_step(steps_.closing_number(), "Complete job", "complete_job");
      co_await take_all_back(log);
      log->complete(Conclusion::failed);
    }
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
    try {
      co_await clean_up_after_containers(&job_, log);
    } catch (const Error& error) {
      log->write(fmt::format("##[warning]Cannot clean up after an earlier job's containers: {}", error.what()));
    }
    Task<> preparing = run_blocking([this](const std::stop_token&) { prepare_folders(job_); });
    co_await std::move(preparing);
    const std::array<JobResource*, 5> order{devices_.get(), caches_.get(), isolation_, tools_.get(), engine_.get()};
    for (JobResource* resource : order) {
      provided_.push_back(resource);
      co_await resource->provide(&job_, log);
    }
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
    co_await take_all_back(log);
    warn_of_node20(job_, *log);
    log->complete(succeeded ? Conclusion::succeeded : Conclusion::failed);
  }

  Task<> take_all_back(StepLog* log) {
    if (containers_.has_any()) co_await containers_.executor().end_job();
    const std::vector<std::string> lines = co_await job_.executor.end_job();
    for (const std::string& line : lines) log->write(line);
    while (!provided_.empty()) {
      JobResource* last = provided_.back();
      provided_.pop_back();
      try {
        co_await last->take_back(&job_, log);
      } catch (const Error& error) {
        log->annotate({.level = Annotation::Level::warning, .message = error.what(), .infrastructure = true});
      }
    }
  }

  JobState job_;
  std::unique_ptr<JobResource> devices_;
  std::unique_ptr<JobResource> caches_;
  JobIsolation* isolation_;
  std::unique_ptr<JobResource> tools_;
  std::unique_ptr<JobResource> engine_;
  JobContainers containers_;
  std::vector<JobResource*> provided_;
  StepSequence steps_;
};

}  // namespace

Task<protocol::JobReport> run_job(JobState::Services services, JobIsolation* isolation, StringMap runner_environment) {
  const Loop loop = co_await current_loop;
  JobRunner runner(loop, services, isolation, std::move(runner_environment));
  co_await finally(runner.run(), runner.clean_up());
  co_return std::move(runner.report);
}

}  // namespace harrier::worker
