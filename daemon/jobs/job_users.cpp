#include "daemon/jobs/job_users.hpp"

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/process.hpp"
#include "base/text/encoding.hpp"
#include "executors/host.hpp"

namespace harrier::daemon {
namespace {

bool has_operators_home(const User& user) {
  return user.home.filename() != link::home_in_work_folder && is_folder(user.home);
}

}  // namespace

Task<std::optional<User>> look_up_user(std::string name) {
  std::optional<User> user;
  Task<> looking = run_blocking([&](const std::stop_token&) { user = find_user(name); });
  co_await std::move(looking);
  co_return user;
}

std::string job_user_name(const config::Config& config) {
  if (!config.jobs.user.empty()) return config.jobs.user;
  return find_user(std::string(packaged_job_user)) ? std::string(packaged_job_user) : "nobody";
}

void JobUsers::choose(const config::Config& config, const StateFolder& state) {
  if (!is_root()) {
    if (!config.jobs.user.empty()) log_warning("jobs.user is ignored: only a daemon that runs as root can change user");
    return;
  }
  const std::string name = job_user_name(config);
  common_ = find_user(name);
  if (!common_) throw UsageError("the job user '{}' does not exist; create it, or change jobs.user", name);
  one_per_runner_ = config.user_per_runner.value_or(name == packaged_job_user);

  make_directories(state.work_folders(), 0711);
  if (!config.work_disk.empty() && !is_roots_alone(state.work_folders())) {
    throw UsageError(
        "someone other than root could replace {}; give disk.work_folder, and the folders above it, to root, and let "
        "others write there only with the sticky bit (chmod +t)",
        state.work_folders().string());
  }
  // The state folder holds nothing open to others, so letting them pass through it gives nothing away.
  fs::permissions(state.path(), fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
  const FileAccess as_job_user(*common_);
  fs::path walked;
  for (const fs::path& part : state.work_folders()) {
    if (is_folder((walked /= part) / ".")) continue;
    throw Error(
        "the job user '{}' cannot enter {}, so no step could run under {}; run `chmod o+x` on it, or choose another "
        "--state-dir",
        name, walked.string(), state.work_folders().string());
  }
}

Task<std::optional<User>> JobUsers::for_runner(std::string runner_name, fs::path home) {
  if (!common_ || (!one_per_runner_ && common_->name != packaged_job_user)) co_return common_;
  const std::string name =
      one_per_runner_ ? fmt::format("{}-{}", packaged_job_user, hex_encode(sha256(to_lower(runner_name))).substr(0, 8))
                      : common_->name;
  // A passwd entry cannot hold those, and one user cannot name the homes of several runners.
  if (home.string().find_first_of(":\n") != std::string::npos ||
      (!one_per_runner_ && home.parent_path() != executors::common_work_folder()))
    home = "/nonexistent";
  const Mutex::Turn turn = co_await creating_.lock();
  std::optional<User> user = co_await look_up_user(name);
  if (user && (user->home == home || has_operators_home(*user))) co_return user;
  std::vector<std::string> command{"usermod", "--home", home, name};
  if (!user) {
    command = {"useradd", "--system",          "--user-group", "--no-create-home",           "--home-dir", home,
               "--shell", "/usr/sbin/nologin", "--comment",    "Jobs of one Harrier runner", name};
  }
  // `usermod` refuses while a job runs. The supervisor then shows the right entry to jobs by other means.
  ProcessSpec spec{.program = find_program(command[0], "/usr/sbin:/sbin:/usr/bin").value_or(command[0]),
                   .arguments = command};
  if (user && spec.program.is_relative()) co_return user;
  const std::optional<CommandOutput> output = co_await run_command_within(std::move(spec), std::chrono::minutes(1));
  user = co_await look_up_user(name);
  if (!user) {
    throw Error("cannot create the user {}: {}; mend that, or set jobs.user_per_runner = false", name,
                output ? trim(output->err) : "useradd does not end");
  }
  co_return user;
}

}  // namespace harrier::daemon
