#include "worker/worker.hpp"

#include "base/archive.hpp"
#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "base/net/curl_client.hpp"
#include "base/os/host.hpp"
#include "base/text/json.hpp"
#include "supervisor/supervisor_process.hpp"
#include "worker/actions/action_loader.hpp"
#include "worker/daemon_link.hpp"
#include "worker/errand.hpp"
#include "worker/job/job_runner.hpp"
#include "worker/job/job_setup.hpp"
#include "worker/job_reporter.hpp"
#include "worker/note_taker.hpp"

namespace harrier::worker {
namespace {

using namespace std::chrono_literals;
using protocol::JobReport;

/// How long a finished job waits for a server that takes nothing, before its log or its result is given up.
constexpr Duration outage_patience = 30min;
/// For a job that the server has given up, or whose hub is gone.
constexpr Duration parting_patience = 3s;

/// What kept the job from its first step, if the host is to blame.
std::string host_fault_in(const JobReport& report) {
  const std::vector<Annotation>& said = report.steps.empty() ? report.annotations : report.steps.front().annotations;
  const auto fault = std::ranges::find_if(
      said, [](const Annotation& each) { return each.infrastructure && each.level == Annotation::Level::failure; });
  return fault == said.end() ? "" : fault->message;
}

class Worker {
 public:
  Worker(const Loop& loop, link::Assignment assignment, AsyncFd* listener, Fd daemon,
         supervisor::SupervisorProcess* process, std::unique_ptr<HttpClient> http)
      : loop_(loop),
        assignment_(std::move(assignment)),
        process_(*process),
        http_(http ? std::move(http)
                   : make_http_client(loop, {.private_ca_pem = assignment_.ca_pem,
                                             .shares_connections = !assignment_.is_server_distant})),
        supervisor_(process->give_up_privileges()),
        message_json_(parse_json(std::exchange(assignment_.job_message, {}), "the job message")),
        connection_{http_.get(), [this] { return assignment_.runner_version; }, assignment_.user_agent_suffix},
        reporter_(make_job_reporter(connection_, protocol::read_job_ticket(message_json_), assignment_.runner_name)),
        notes_(assignment_.notes_file.empty() ? nullptr : supervisor_.get()),
        stop_signals_(loop),
        link_(loop, listener, std::move(daemon),
              {.signals = &signals_,
               .check_lock = [this] { reporter_->check_lock(); },
               .on_lock_news = [this](bool held) { held ? reporter_->lock_held().set() : give_up(); },
               .on_ping = [this] { answer_ping(); },
               .on_daemon_gone = [this] { on_daemon_gone(); }}),
        tasks_(loop) {}

  Task<> run() {
    tasks_.spawn(link_.run());
    tasks_.spawn(watch_stop_signals());
    tasks_.spawn(watch_supervisor());
    return tasks_.run(work());
  }

 private:
  Task<> work() {
    tasks_.spawn(keep_lock());
    signals_.lock_held = &reporter_->lock_held();
    if (!assignment_.is_server_distant) co_await wait_for_lock();
    JobReport report;
    try {
      if (!unwanted_.is_set()) report = co_await run_and_upload();
    } catch (const std::exception& error) {
      if (is_cancellation(std::current_exception())) throw;
      report.conclusion = Conclusion::failed;
      report.annotations.push_back(
          {.message = masker_.mask(fmt::format("The runner cannot run this job: {}", error.what())),
           .infrastructure = true});
    }
    co_await wait_for_lock();
    if (!completing_) co_await tell_result(std::move(report));
    supervisor_->mark_reported();
    link_.say(link::encode_news(news_));
    is_done_ = true;
    process_.dismiss();
    co_await supervisor_ended_.wait();
  }

  Task<> wait_for_lock() { co_await race(reporter_->lock_held().wait(), unwanted_.wait()); }

  Task<> tell_result(JobReport report) {
    if (unwanted_.is_set()) report.conclusion = Conclusion::abandoned;
    const std::string_view conclusion = protocol::conclusion_name(report.conclusion);
    news_.is_past_steps = true;
    news_.host_fault = host_fault_in(report);
    news_.was_refused = signals_.was_refused;
    const std::string& cause = signals_.intervention.empty() ? signals_.failure : signals_.intervention;
    notes_.conclude(report, {news_.host_fault, masker_.mask(cause)});
    completing_ = true;
    try {
      const protocol::RetryPolicy policy{.patience = outage_patience};
      Task<> completing = reporter_->complete(std::move(report), policy);
      if (reporter_->lock_held().is_set()) co_await race(std::move(completing), wait_until_unwanted());
    } catch (const protocol::ServiceError& error) {
      if (!unwanted_.is_set()) log_warning("{}", error.what());
    }
    news_.conclusion = conclusion;
  }

  Task<> report_and_hold(const JobInputs* job, Timeline* timeline, JobReport report) {
    co_await finish_log(job, timeline, &report);
    co_await tell_result(std::move(report));
    try {
      supervisor_->mark_held();
      news_.is_held = true;
      link_.say(link::encode_news(news_));
    } catch (const Error& error) {
      log_warning("the job is not held: {}", error.what());
      signals_.released.set();
    }
  }

  Task<JobReport> run_and_upload() {
    const protocol::JobMessage message = protocol::read_job_message(std::exchange(message_json_, {}));
    StringMap environment = assignment_.environment;
    environment["RUNNER_TRACKING_ID"] = "github_" + make_uuid();
    register_secrets(message, environment, masker_);
    const link::Placement& placement = supervisor_->placement();
    if (!placement.failure.empty()) throw Error(placement.failure);
    const JobInputs job(&assignment_, &placement, &message);
    if (job.is_debug_switch_on("ACTIONS_RUNNER_DEBUG")) set_default_log_level(LogLevel::debug);

    const std::unique_ptr<protocol::Results> results = reporter_->open_results(assignment_.is_server_distant);
    LiveFeed feed(http_.get(), value_or_empty(message.endpoint_data, "FeedStreamUrl"),
                  {{"Authorization", "Bearer " + message.ticket.token}, {"User-Agent", connection_.user_agent()}});
    feed.fall_back_on(reporter_->feed_fallback());
    Timeline timeline(results.get(), &feed, &masker_, supervisor_->open(link::Supervisor::File::spool));
    LogCopy copy(open_log_copy(), assignment_.log_copy_limit);
    timeline.copy_to(&copy);
    if (message.flag("harrier.store_unfed_lines")) timeline.store_unfed_lines();
    if (job.debugs_steps()) timeline.show_debug_lines();

    const protocol::LaunchClient launch(connection_, &message);
    ActionLoader actions(
        &job, &masker_, &launch,
        ActionStore(&launch, &supervisor_->action_archives(), action_server_of(assignment_, message.ticket),
                    value_or_empty(environment, "ACTIONS_RUNNER_ACTION_ARCHIVE_CACHE"),
                    is_switched_on(value_or_empty(environment, "ACTIONS_RUNNER_SYMLINK_CACHED_ACTIONS"))));

    JobReport report;
    TaskGroup senders(loop_);
    senders.spawn(timeline.run());
    senders.spawn(copy.run());
    senders.spawn(notes_.follow(&timeline));
    Task<JobReport> steps =
        run_job(&job, std::move(environment), supervisor_.get(), &actions, &timeline, &masker_, &signals_,
                {http_.get(), &news_.warm}, std::bind_front(&Worker::report_and_hold, this, &job, &timeline));
    Task<> running = senders.run(run_and_finish(std::move(steps), &job, &timeline, &report));
    co_await std::move(running);
    co_return report;
  }

  Task<> run_and_finish(Task<JobReport> steps, const JobInputs* job, Timeline* timeline, JobReport* report) {
    *report = co_await std::move(steps);
    if (!completing_) co_await finish_log(job, timeline, report);
  }

  /// Waits for the server to have it, and completes the report.
  Task<> finish_log(const JobInputs* job, Timeline* timeline, JobReport* report) {
    news_.is_past_steps = true;
    link_.say(link::encode_news(news_));
    if (job->is_debug_switch_on("ACTIONS_RUNNER_DEBUG")) {
      const std::string diagnostics =
          read_all(supervisor_->open(link::Supervisor::File::diagnostics).get(), "the worker's log");
      timeline->add_diagnostics(zip_one_file("Worker.log", masker_.mask(diagnostics)));
    }
    co_await race(timeline->finish(outage_patience), wait_until_unwanted());
    report->steps = timeline->step_reports();
    for (std::string& loss : timeline->losses()) {
      report->annotations.push_back(
          {.level = Annotation::Level::warning, .message = masker_.mask(loss), .infrastructure = true});
    }
  }

  Fd open_log_copy() {
    try {
      return supervisor_->open(link::Supervisor::File::log_copy);
    } catch (const Error& error) {
      log_warning("{}", error.what());
      return {};
    }
  }

  Task<> watch_supervisor() {
    const int exit_code = co_await process_.wait();
    supervisor_ended_.set();
    if (is_done_) co_return;
    // Nothing holds the job's devices now. Its steps end with this process, and the daemon does the rest.
    log_error("the job's supervisor has ended with code {}", exit_code);
    std::_Exit(1);
  }

  Task<> keep_lock() {
    const std::string reason = co_await reporter_->keep_lock();
    // The result may have arrived while its reply is on the way.
    if (!completing_) log_warning("the server has given up the job: {}", reason);
    give_up();
  }

  Task<> wait_until_unwanted() {
    co_await unwanted_.wait();
    co_await sleep_for(parting_patience);
  }

  Task<> watch_stop_signals() {
    co_await stop_signals_.wait();
    signals_.released.set();
    signals_.abort(
        "The runner has received a shutdown signal: its worker process was told to stop, as happens when the host "
        "shuts down.");
  }

  void answer_ping() {
    // A job whose supervisor hangs is as lost as one whose worker does.
    if (!is_done_) supervisor_->limit_hits();
    link_.say(link::encode_news(news_));
  }

  void on_daemon_gone() {
    if (assignment_.ends_with_daemon) give_up();
  }

  void give_up() {
    signals_.abort();
    unwanted_.set();
  }

  Loop loop_;
  link::Assignment assignment_;
  supervisor::SupervisorProcess& process_;
  /// The order matters: the client reads CAs that only root may, and the job is parsed only without privileges.
  std::unique_ptr<HttpClient> http_;
  std::unique_ptr<link::Supervisor> supervisor_;
  Json message_json_;
  protocol::Connection connection_;
  std::unique_ptr<JobReporter> reporter_;
  Masker masker_;
  JobSignals signals_;
  NoteTaker notes_;
  StopSignals stop_signals_;
  DaemonLink link_;
  link::WorkerNews news_;
  /// Nobody will take the job's result.
  Event unwanted_;
  bool completing_ = false;
  bool is_done_ = false;
  Event supervisor_ended_;
  TaskGroup tasks_;
};

}  // namespace

Task<int> run_worker(std::unique_ptr<HttpClient> http) {
  keep_freed_memory();
  const Loop loop = co_await current_loop;
  link::Assignment assignment = link::decode_assignment(read_all(0, "the assignment", std::size_t{1} << 30));
  never_wait_for_files();
  if (assignment.errand != link::Errand::none) {
    const int exit_code = co_await run_errand(&assignment);
    co_return exit_code;
  }
  AsyncFd listener(loop, Fd(link::worker_socket_descriptor));
  // By then this process is in the job's systemd scope, where its supervisor must be too.
  Fd daemon = co_await await_first_order(&listener);
  supervisor::SupervisorProcess supervisor(loop, assignment);
  const auto worker =
      std::make_unique<Worker>(loop, std::move(assignment), &listener, std::move(daemon), &supervisor, std::move(http));
  co_await worker->run();
  co_return 0;
}

}  // namespace harrier::worker
