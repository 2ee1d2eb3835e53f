#include "daemon/jobs/job_accounts.hpp"

#include "base/error.hpp"
#include "base/os/process.hpp"

namespace harrier::daemon {
namespace {

bool has_operators_home(const User& user) {
  return user.home.filename() != link::home_in_work_folder && is_folder(user.home);
}

}  // namespace

std::string_view how_to_close_work_disk() {
  return "give disk.work_folder, and the folders above it, to root, and let others write there only with the sticky "
         "bit (chmod +t)";
}

std::string_view who_changes_user() {
  return "a daemon that runs as root";
}

void provide_packaged_user() {}

Task<std::optional<User>> provide_job_user(std::string name, fs::path home) {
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
