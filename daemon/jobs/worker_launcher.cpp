#include "daemon/jobs/worker_launcher.hpp"

#include "base/log.hpp"
#include "base/os/ids.hpp"
#include "container/engine/engine_host.hpp"
#include "daemon/jobs/imported_jobs.hpp"
#include "daemon/jobs/lost_job.hpp"
#include "daemon/state/discard.hpp"
#include "executors/host.hpp"
#include "executors/node_programs.hpp"

namespace harrier::daemon {
namespace {

std::string name_for_log() {
  const std::string name = format_time(WallClock::now()) + ".log";
  return is_plain_name(name) ? name : replace_all(name, ":", "-");
}

Task<User> look_up_old_user(std::string name) {
  std::optional<User> user = co_await look_up_user(name);
  if (!user) {
    throw Error(
        "its jobs run as '{}', who no longer exists; run `harrier import --replace --user NAME`, or set "
        "jobs.user_per_runner = true",
        name);
  }
  co_return std::move(*user);
}

}  // namespace

WorkerLauncher::WorkerLauncher(Loop loop, const StateFolder* state, const Settings* settings, JobUsers* users,
                               RunnerHealth* health, SpareWorkers* spares, std::vector<ResourceManager*> managers,
                               TotalsByPool* totals, RunningJobs* running, StoredRunner runner, JobOptions options)
    : loop_(std::move(loop)),
      state_(*state),
      settings_(*settings),
      users_(*users),
      health_(*health),
      spares_(*spares),
      managers_(std::move(managers)),
      totals_(totals),
      running_(running),
      runner_(std::move(runner)),
      options_(std::move(options)),
      first_pool_(settings->pool_of(runner_)) {}

JobPlace WorkerLauncher::place() const {
  return {local_name(), settings_.has_lost_pool(runner_) ? first_pool_ : settings_.pool_of(runner_), options_.folder,
          options_.work_folder};
}

std::unique_ptr<Job> WorkerLauncher::follow(std::unique_ptr<WorkerHandle> worker, JobPlace job) const {
  return std::make_unique<RunningJob>(std::move(worker), std::move(job), managers_, totals_, running_,
                                      settings_.config().workers,
                                      std::bind_front(&WorkerLauncher::run_completed_hook, this));
}

std::unique_ptr<Job> WorkerLauncher::adopt() {
  std::optional<JobRecord> record = options_.folder.load_job();
  if (!record) return nullptr;
  JobPlace adopted = place();
  adopted.is_adopted = true;
  if (options_.is_lasting) adopted.record = record;
  return follow(WorkerHandle::adopt(loop_, options_.folder, std::move(*record)), std::move(adopted));
}

Task<> WorkerLauncher::prepare() {
  user_ = users_.common();
  keeps_old_user_ = keeps_old_user(runner_, settings_.config());
  if (keeps_old_user_) {
    if (user_) user_ = co_await look_up_old_user(runner_.old_setup.value().user);
  } else if (options_.is_lasting) {
    const bool has_same_paths = settings_.pool_of(runner_).confinement.same_paths.value_or(true);
    const fs::path common = has_same_paths ? executors::common_work_folder() : fs::path();
    fs::path home = (common.empty() ? options_.work_folder : common) / link::home_in_work_folder;
    user_ = co_await users_.for_runner(local_name(), std::move(home));
  }
  co_await dedicate_work_folder();
  // Whoever waits for a local run is better served by a job that fails and says why.
  if (!options_.embedded) {
    const auto copy = std::make_shared<const WorkerLauncher>(*this);
    JobPlace watched = place();
    if (keeps_old_user_ && !runner_.old_setup.value().work_folder.empty())
      watched.work_folder = runner_.old_setup.value().work_folder;
    health_.watch(watched, [copy] { return copy->run_errand(link::Errand::trial, "harrier/trial"); });
  }
  const std::optional<FileOwner> owner = owner_of(options_.work_folder);
  // An adopted job keeps the files that it has.
  if (!user_ || !owner || owner->user == user_->uid || is_file(options_.folder.job_record_file())) co_return;
  Task<> giving = run_blocking(
      [this](const std::stop_token&) { executors::give_tree(options_.work_folder / ".", user_->uid, user_->gid); });
  co_await std::move(giving);
}

/// A runner's name, and so its home, can pass from one server to another.
Task<> WorkerLauncher::dedicate_work_folder() const {
  if (!options_.is_lasting || is_file(options_.folder.job_record_file())) co_return;
  try {
    if (!state_.rededicate_work_folder(local_name(), runner_.registration.github_url)) co_return;
  } catch (const Error& error) {
    log_warning("{}: {}", local_name(), error.what());
    co_return;
  }
  co_await empty_work_folder(options_.work_folder);
}

link::Assignment WorkerLauncher::assignment_for(const JobPlace& job) const {
  link::Assignment assignment{.runner_name = runner_.registration.name,
                              .github_url = runner_.registration.github_url,
                              .pool_name = job.pool.name,
                              .server_name = job.pool.server,
                              .ca_pem = settings_.ca_pem(runner_),
                              .work_folder = options_.work_folder,
                              .spool_folder = job.folder.path(),
                              .action_store = state_.action_store(),
                              .tool_layers = state_.tool_layers(),
                              .job_record = job.folder.job_record_file(),
                              .ends_with_daemon = options_.embedded,
                              .settings = settings_.config().jobs,
                              .policy = job.pool.policy,
                              .grants = job.pool.grants,
                              .environment = settings_.environment().for_steps,
                              .setup_info = settings_.setup_info()};
  // No daemon would be there to end the hold.
  if (!options_.is_lasting) assignment.policy.hold_on_failure = {};
  if (options_.is_lasting) assignment.log_copy = state_.job_logs(local_name()) / name_for_log();
  assignment.settings.node.merge(executors::nodes_in(state_.installed_nodes()));
  assignment.settings.user = user_ ? user_->name : "";
  assignment.settings.groups_of = user_ ? users_.common()->name : "";
  for (const ResourceManager* manager : managers_) manager->prepare_job(job, assignment);
  // The managers know only the state folder's work folder, so the daemon never touches one that a job can replace.
  if (runner_.old_setup) apply_old_environment(options_.folder, assignment);
  if (keeps_old_user_) apply_old_user(runner_.old_setup.value(), assignment);
  return assignment;
}

void WorkerLauncher::make_work_folder() const {
  remove_planted_link(options_.work_folder);
  if (platform().turns_folders_into_links && is_link(options_.work_folder))
    throw Error("the work folder {} has become a link, which Harrier cannot remove", options_.work_folder.string());
  make_directories(options_.work_folder, 0700);
  if (user_) give_to_user(options_.work_folder, *user_);
  // A job can take its own user's rights away.
  std::error_code ignored;
  fs::permissions(options_.work_folder, fs::perms::owner_all, fs::perm_options::add, ignored);
}

std::unique_ptr<Job> WorkerLauncher::start(const protocol::Connection& connection, protocol::JobTicket ticket,
                                           std::string message) {
  make_work_folder();
  JobPlace job = place();
  JobRecord record{.ticket = std::move(ticket), .started_at = WallClock::now()};
  if (options_.is_lasting) job.record = record;
  link::Assignment assignment = assignment_for(job);
  assignment.runner_version = connection.runner_version();
  assignment.user_agent_suffix = connection.user_agent_suffix;
  assignment.job_message = std::move(message);
  assignment.is_server_distant = connection.http->is_distant(record.ticket.run_service_url);
  if (assignment.is_server_distant && options_.is_lasting && options_.slot.empty() && !runner_.registration.ephemeral)
    spares_.want_after(assignment, record.ticket.results_url);
  record.log_copy = assignment.log_copy;
  std::unique_ptr<WorkerHandle> worker = WorkerHandle::start(loop_, options_.folder, std::move(record), assignment,
                                                             settings_.environment().for_harrier, &spares_);
  return follow(std::move(worker), std::move(job));
}

Task<std::string> WorkerLauncher::run_errand(link::Errand errand, std::string repository) const {
  constexpr Duration limit = std::chrono::minutes(5);
  JobPlace job = place();
  job.folder = RunnerFolder(state_.errand_folder(local_name()));
  std::string failure = fmt::format("it did not end within {}", format_duration(limit));
  try {
    job.folder.create();
    // An errand gives files back too, and must spare those of deployments.
    const auto note_in = [](const RunnerFolder& folder) {
      return container::mounts_note(container::engine_marker(folder.path()));
    };
    if (const auto mounts = read_file_if_present(note_in(options_.folder)))
      write_file(note_in(job.folder), *mounts, 0600);
    make_work_folder();
    link::Assignment assignment = assignment_for(job);
    assignment.errand = errand;
    assignment.repository = std::move(repository);
    assignment.devices.reset();
    // It stays in the service's cgroup, and systemd cannot start a service again whose cgroup hands controllers down.
    assignment.confinement.memory = 0;
    assignment.confinement.processes = 0;
    assignment.confinement.cpus = 0;
    ProcessSpec spec{.program = own_executable(),
                     .arguments = {"harrier", "worker", "--state-dir", job.folder.path().string()},
                     .environment = settings_.environment().for_harrier};
    const std::optional<CommandOutput> output =
        co_await run_command_within(std::move(spec), limit, link::encode_assignment(assignment));
    if (output)
      failure = output->exit_code == 0 ? ""
                : !output->out.empty()
                    ? output->out
                    : fmt::format("its worker exited with code {}. {}", output->exit_code, trim(output->err));
    remove_tree(job.folder.path());
  } catch (const Error& error) {
    failure = error.what();
  }
  co_return failure;
}

Task<> WorkerLauncher::run_completed_hook(std::string repository) const {
  // The errand also removes the lost job's scripts from an imported work folder, which the daemon does not touch.
  if (settings_.config().jobs.completed_hook.empty() && !runner_.old_setup) co_return;
  const std::string failure = co_await run_errand(link::Errand::completed_hook, std::move(repository));
  if (!failure.empty()) log_warning("{}: the completed hook of the lost job failed: {}", local_name(), failure);
}

Task<> WorkerLauncher::fail(protocol::Connection connection, protocol::JobTicket ticket, std::string reason) {
  JobRecord unstarted{.ticket = std::move(ticket)};
  JobPlace job = place();
  job.result = "lost";
  (*totals_)[job.pool.name].add(job.result, Duration());
  job.host_fault = reason;
  if (options_.is_lasting) job.record = JobRecord{.ticket = unstarted.ticket, .started_at = WallClock::now()};
  for (ResourceManager* manager : managers_) manager->fail_job(job);
  co_await fail_job(std::move(connection), runner_.registration.name, std::move(unstarted), std::move(reason));
  co_await health_.end_job(std::move(job), false);
  remove_tree(options_.folder.job_record_file());
}

}  // namespace harrier::daemon
