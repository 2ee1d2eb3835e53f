#include "daemon/jobs/worker_launcher.hpp"

#include "base/os/ids.hpp"
#include "daemon/jobs/imported_jobs.hpp"
#include "daemon/jobs/lost_job.hpp"
#include "daemon/jobs/running_job.hpp"
#include "executors/host.hpp"
#include "executors/node_programs.hpp"

namespace harrier::daemon {
namespace {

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
                               std::vector<ResourceManager*> managers, TotalsByPool* totals, StoredRunner runner,
                               JobOptions options)
    : loop_(std::move(loop)),
      state_(*state),
      settings_(*settings),
      users_(*users),
      managers_(std::move(managers)),
      totals_(totals),
      runner_(std::move(runner)),
      options_(std::move(options)) {}

std::unique_ptr<Job> WorkerLauncher::adopt() {
  std::optional<JobRecord> record = options_.folder.load_job();
  if (!record) return nullptr;
  JobPlace adopted = place();
  adopted.is_adopted = true;
  return std::make_unique<RunningJob>(WorkerHandle::adopt(loop_, options_.folder, std::move(*record)),
                                      std::move(adopted), managers_, totals_);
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
  const std::optional<FileOwner> owner = owner_of(options_.work_folder);
  // An adopted job keeps the files that it has.
  if (!user_ || !owner || owner->user == user_->uid || is_file(options_.folder.job_record_file())) co_return;
  Task<> giving = run_blocking(
      [this](const std::stop_token&) { executors::give_tree(options_.work_folder.c_str(), user_->uid, user_->gid); });
  co_await std::move(giving);
}

link::Assignment WorkerLauncher::assignment_for(const protocol::Connection& connection, std::string message) const {
  link::Assignment assignment{.runner_name = runner_.registration.name,
                              .runner_version = connection.runner_version(),
                              .user_agent_suffix = connection.user_agent_suffix,
                              .github_url = runner_.registration.github_url,
                              .ca_pem = settings_.ca_pem(runner_),
                              .work_folder = options_.work_folder,
                              .spool_folder = options_.folder.path(),
                              .action_store = state_.action_store(),
                              .tool_layers = state_.tool_layers(),
                              .job_record = options_.folder.job_record_file(),
                              .ends_with_daemon = options_.embedded,
                              .settings = settings_.config().jobs,
                              .environment = settings_.environment().for_steps,
                              .setup_info = settings_.setup_info(),
                              .job_message = std::move(message)};
  if (options_.is_lasting)
    assignment.log_copy = state_.job_logs(local_name()) / (format_time(WallClock::now()) + ".log");
  assignment.settings.node.merge(executors::nodes_in(state_.installed_nodes()));
  assignment.settings.user = user_ ? user_->name : "";
  assignment.settings.groups_of = user_ ? users_.common()->name : "";
  return assignment;
}

std::unique_ptr<Job> WorkerLauncher::start(const protocol::Connection& connection, protocol::JobTicket ticket,
                                           std::string message) {
  make_directories(options_.work_folder, 0700);
  if (user_) give_to_user(options_.work_folder, *user_);
  JobPlace job = place();
  link::Assignment assignment = assignment_for(connection, std::move(message));
  for (const ResourceManager* manager : managers_) manager->prepare_job(job, assignment);
  // The managers know only the state folder's work folder, so the daemon never touches one that a job can replace.
  if (runner_.old_setup) apply_old_environment(options_.folder, assignment);
  if (keeps_old_user_) apply_old_user(runner_.old_setup.value(), assignment);
  JobRecord record{.ticket = std::move(ticket), .started_at = WallClock::now(), .log_copy = assignment.log_copy};
  std::unique_ptr<WorkerHandle> worker =
      WorkerHandle::start(loop_, options_.folder, std::move(record), assignment, settings_.environment().for_harrier);
  return std::make_unique<RunningJob>(std::move(worker), std::move(job), managers_, totals_);
}

Task<> WorkerLauncher::fail(protocol::Connection connection, protocol::JobTicket ticket, std::string reason) {
  JobRecord unstarted{.ticket = std::move(ticket)};
  co_await fail_job(std::move(connection), runner_.registration.name, std::move(unstarted), std::move(reason));
  remove_tree(options_.folder.job_record_file());
}

}  // namespace harrier::daemon
