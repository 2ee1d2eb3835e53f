#include "worker/job/job_runner.hpp"

#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "worker/job/job_policy.hpp"
#include "worker/job/job_setup.hpp"
#include "worker/job/job_shells.hpp"
#include "worker/resources/job_caches.hpp"
#include "worker/resources/job_devices.hpp"
#include "worker/resources/job_engine.hpp"
#include "worker/resources/job_isolation.hpp"
#include "worker/resources/job_network.hpp"
#include "worker/resources/job_tools.hpp"
#include "worker/steps/step_sequence.hpp"

namespace harrier::worker {
namespace {

/// The one place where a job's parts are made and joined.
class JobRunner {
 public:
  JobRunner(const Loop& loop, const JobInputs* job, StringMap runner_variables, link::Supervisor* supervisor,
            ActionLoader* actions, Timeline* timeline, Masker* masker, JobSignals* signals, WarmParts warm,
            ReportEarly report_early)
      : loop_(loop),
        job_(*job),
        supervisor_(*supervisor),
        host_(supervisor->executor()),
        actions_(*actions),
        timeline_(*timeline),
        masker_(*masker),
        signals_(*signals),
        report_early_(std::move(report_early)),
        contexts_(job, signals),
        environment_(std::move(runner_variables), job->folders.work),
        engine_(job->assignment.docker, environment_.host_variables(), &supervisor->engine_host()),
        devices_(make_device_resource(&job->assignment, supervisor, &contexts_, &environment_, &engine_.passthrough)),
        caches_(make_cache_resource(job, &environment_, supervisor)),
        isolation_(job, &environment_, supervisor, &engine_),
        network_(loop, job, supervisor, &engine_),
        tools_(make_tool_resource(job, &environment_, supervisor)),
        engine_access_(loop, job, &environment_, supervisor, &engine_),
        node_(job->assignment.settings.node, program_path(), environment_.host_variables()),
        scripts_(&job->folders, &contexts_, &environment_, &node_, &host_),
        containers_(loop, job, &contexts_, &environment_, &engine_, supervisor, &node_, &scripts_, masker),
        output_(masker),
        warm_(loop, job, &contexts_, &environment_, supervisor, &engine_, warm),
        processes_(&host_, &containers_, &scripts_, &node_, &output_, &warm_,
                   std::bind_front(&JobIsolation::explain_limits, &isolation_)),
        step_runner_(&contexts_, &environment_, signals, masker, actions, &processes_),
        steps_(loop, job, &contexts_, &environment_, signals, timeline, &containers_, &output_, &step_runner_),
        shells_(loop, job, &contexts_, &environment_, signals, &host_, &containers_) {
    engine_.on_secret = [masker](std::string_view secret) { masker->add_value(secret); };
  }

  Task<> run() {
    StepLog* log = open_step(make_uuid(), 1, "Set up job", "setup_job");
    bool is_set_up = false;
    try {
      is_set_up = co_await race(set_up(log), signals_.wait_for_cancellation());
      if (!is_set_up) log->error("The operation was canceled.");
    } catch (const std::exception& error) {
      if (is_cancellation(std::current_exception())) throw;
      log->annotate({.message = error.what(), .infrastructure = dynamic_cast<const HostFault*>(&error) != nullptr});
      contexts_.fail();
    }
    if (!is_set_up && signals_.cancelled) tell_of_intervention(log);
    if (!is_set_up) co_await take_all_back(log);
    log->complete(is_set_up ? Conclusion::succeeded : contexts_.status());
    if (is_set_up) {
      shells_.open(log);
      if (!value_or_empty(job_.message.endpoint_data, "GenerateIdTokenUrl").empty())
        co_await timeline_.wait_for_first_update();
      co_await steps_.run();
      co_await complete();
    }
    report.conclusion = contexts_.status();
  }

  Task<> clean_up() {
    // Only a failure of the worker's own leaves anything by now.
    if (!resources_.empty()) {
      StepLog* log = open_step(make_uuid(), steps_.closing_number(), "Complete job", "complete_job");
      co_await take_all_back(log);
      log->complete(Conclusion::failed);
    }
    try {
      co_await finally(remove_job_files(), supervisor_.remove_sandbox());
    } catch (const Error& error) {
      log_warning("{}", error.what());
    }
  }

  /// Until it is cancelled.
  Task<> watch_time() {
    const Duration limit = job_.assignment.policy.max_time;
    if (limit == Duration()) co_return;
    co_await sleep_for(limit);
    signals_.intervention =
        fmt::format("The job has run for {}, which is the max_time of {}.", format_duration(limit), rule_owner());
    signals_.abort(signals_.intervention);
  }

  Task<> serve_warm_starts() { return warm_.serve(); }

  protocol::JobReport report;

 private:
  StepLog* open_step(std::string id, int number, std::string name, std::string action) {
    StepLog* log = timeline_.add_step({.id = std::move(id),
                                       .number = number,
                                       .name = std::move(name),
                                       .type = "runner",
                                       .action = std::move(action)});
    log->start();
    return log;
  }

  std::string rule_owner() const {
    const std::string& pool = job_.assignment.pool_name;
    return pool.empty() ? "this runner" : fmt::format("the pool '{}'", pool);
  }

  void tell_of_intervention(StepLog* log) const {
    if (!signals_.intervention.empty()) log->error(signals_.intervention);
  }

  Task<> set_up(StepLog* log) {
    introduce_job(job_, environment_, *log);
    if (const std::string refusal = find_refusal(job_.assignment.policy, job_.context("github")); !refusal.empty()) {
      signals_.was_refused = true;
      signals_.intervention = fmt::format("This job is refused by {}: {}.", rule_owner(), refusal);
      throw Error(signals_.intervention);
    }
    log->write("Prepare workflow directory");
    try {
      co_await engine_access_.clean_up_after_containers(log);
    } catch (const Error& error) {
      log->write(fmt::format("##[warning]Cannot clean up after an earlier job's containers: {}", error.what()));
    }
    try {
      co_await prepare_host(log);
    } catch (const std::exception& error) {
      if (is_cancellation(std::current_exception())) throw;
      throw HostFault(error.what());
    }
    contexts_.evaluate_env();
    containers_.evaluate(*log);
    contexts_.evaluate_defaults();
    TaskGroup fetches(loop_);
    if (!containers_.uses_hooks()) fetches.spawn(warm_.checkout().prepare(log));
    fetches.spawn(steps_.prepare(&actions_, log));
    co_await fetches.join();
    timeline_.expect_step(closing_id_);
    if (signals_.lock_held != nullptr) co_await signals_.lock_held->wait();
    conclude_setup(job_, *log);
  }

  /// Nothing that a workflow says can make this fail.
  Task<> prepare_host(StepLog* log) {
    co_await supervisor_.give_files_back();
    Task<> preparing = run_blocking([this](const std::stop_token&) { prepare_folders(job_, environment_); });
    co_await std::move(preparing);
    warm_.listen(*log);
    std::vector<JobResource*> order{devices_.get()};
    co_await resources_.provide(order, log);
    if (!environment_.lease().devices.empty()) warm_.note_lease();
    order = {caches_.get(), &isolation_, &network_, tools_.get(), &engine_access_};
    co_await resources_.provide(order, log);
  }

  Task<> remove_job_files() {
    const std::function<void(std::stop_token)> remove = [this](const std::stop_token&) {
      warm_.checkout().clean_up();
      job_.folders.clean_up();
    };
    try {
      co_await run_blocking(remove);
      co_return;
    } catch (const Error&) {
      // A step that used sudo has left files of root's.
    }
    co_await supervisor_.give_files_back();
    co_await run_blocking(remove);
  }

  Task<> complete() {
    StepLog* log = open_step(closing_id_, steps_.closing_number(), "Complete job", "complete_job");
    const bool succeeded = evaluate_job_results(job_.message, contexts_.scope(), masker_, *log, report);
    if (!succeeded) contexts_.fail();
    if (!signals_.failure.empty() && signals_.failure != signals_.intervention)
      log->annotate({.message = signals_.failure, .infrastructure = true});
    tell_of_intervention(log);
    if (const std::string account = warm_.account(); !account.empty()) log->write(account);
    const bool is_held = report_early_ && contexts_.is_to_be_held();
    const Duration hold = job_.assignment.policy.hold_on_failure;
    if (is_held) {
      log->write(fmt::format("This job's processes, files and devices stay for {}, for the operator's `harrier shell`.",
                             format_duration(hold)));
    } else {
      log->write("Cleaning up orphan processes");
      co_await take_all_back(log);
    }
    processes_.warn_of_node20(job_.message, *log);
    log->complete(succeeded ? Conclusion::succeeded : Conclusion::failed);
    if (!is_held) co_return;
    report.conclusion = Conclusion::failed;
    Task<> reporting = report_early_(report);
    co_await std::move(reporting);
    co_await signals_.released.wait_for(hold);
    // The log is closed, and takes nothing of this.
    co_await take_all_back(log);
  }

  Task<> take_all_back(StepLog* log) {
    shells_.refuse_more();
    if (platform().has_linux_kernel && containers_.has_any()) co_await containers_.executor().end_job();
    const std::vector<std::string> lines = co_await host_.end_job();
    co_await shells_.close();
    co_await containers_.stop_held(log);
    for (const std::string& line : lines) log->write(line);
    co_await resources_.take_back(log);
  }

  Loop loop_;
  const JobInputs& job_;
  link::Supervisor& supervisor_;
  executors::Executor& host_;
  ActionLoader& actions_;
  Timeline& timeline_;
  const Masker& masker_;
  JobSignals& signals_;
  ReportEarly report_early_;
  std::string closing_id_ = make_uuid();

  JobContexts contexts_;
  JobEnvironment environment_;
  container::JobEngine engine_;

  std::unique_ptr<JobResource> devices_;
  std::unique_ptr<JobResource> caches_;
  JobIsolation isolation_;
  NetworkResource network_;
  std::unique_ptr<JobResource> tools_;
  EngineResource engine_access_;
  HeldResources resources_;

  NodeFinder node_;
  HostScripts scripts_;
  JobContainers containers_;
  StepOutput output_;
  WarmStarts warm_;
  StepProcesses processes_;
  StepRunner step_runner_;
  StepSequence steps_;
  JobShells shells_;
};

}  // namespace

Task<protocol::JobReport> run_job(const JobInputs* job, StringMap runner_variables, link::Supervisor* supervisor,
                                  ActionLoader* actions, Timeline* timeline, Masker* masker, JobSignals* signals,
                                  WarmParts warm, ReportEarly report_early) {
  const Loop loop = co_await current_loop;
  JobRunner runner(loop, job, std::move(runner_variables), supervisor, actions, timeline, masker, signals, warm,
                   std::move(report_early));
  TaskGroup beside(loop);
  beside.spawn(runner.watch_time());
  beside.spawn(runner.serve_warm_starts());
  co_await finally(beside.run(runner.run()), runner.clean_up());
  co_return std::move(runner.report);
}

}  // namespace harrier::worker
