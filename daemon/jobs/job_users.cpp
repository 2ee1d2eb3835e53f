#include "daemon/jobs/job_users.hpp"

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text/encoding.hpp"
#include "daemon/jobs/job_accounts.hpp"
#include "executors/host.hpp"

namespace harrier::daemon {
Task<std::optional<User>> look_up_user(std::string name) {
  std::optional<User> user;
  Task<> looking = run_blocking([&](const std::stop_token&) { user = find_user(name); });
  co_await std::move(looking);
  co_return user;
}

std::string own_user_name(std::string_view runner_name) {
  // Twenty characters, which is the most that Windows allows.
  return fmt::format("{}-{}", packaged_job_user, hex_encode(sha256(to_lower(runner_name))).substr(0, 8));
}

std::string job_user_name(const config::Config& config) {
  if (!config.jobs.user.empty()) return config.jobs.user;
  return find_user(std::string(packaged_job_user)) ? std::string(packaged_job_user) : "nobody";
}

void JobUsers::choose(const config::Config& config, const StateFolder& state) {
  if (!can_change_user()) {
    if (!config.jobs.user.empty()) log_warning("jobs.user is ignored: only {} can change user", who_changes_user());
    return;
  }
  if (config.jobs.user.empty()) provide_packaged_user();
  const std::string name = job_user_name(config);
  common_ = find_user(name);
  if (!common_) throw UsageError("the job user '{}' does not exist; create it, or change jobs.user", name);
  one_per_runner_ = config.user_per_runner.value_or(name == packaged_job_user);

  make_directories(state.work_folders(), 0711);
  if (!config.work_disk.empty() && !is_roots_alone(state.work_folders())) {
    throw UsageError("someone other than {} could replace {}; {}", platform().root_name, state.work_folders().string(),
                     how_to_close_work_disk());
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
  const std::string name = one_per_runner_ ? own_user_name(runner_name) : common_->name;
  // A passwd entry cannot hold those, and one user cannot name the homes of several runners.
  if (home.string().find_first_of(":\n") != std::string::npos ||
      (!one_per_runner_ && home.parent_path() != executors::common_work_folder()))
    home = "/nonexistent";
  const Mutex::Turn turn = co_await creating_.lock();
  Task<std::optional<User>> providing = provide_job_user(name, std::move(home));
  std::optional<User> user = co_await std::move(providing);
  co_return user;
}

}  // namespace harrier::daemon
