// Tries, as the accounts of jobs, what no step may do.
#include "base/os/windows/files.hpp"
#include "base/os/windows/logon.hpp"
#include "cli/doctor/doctor_findings.hpp"
#include "daemon/jobs/job_users.hpp"
#include "daemon/state/state_folder.hpp"
#include "daemon/state/stored_json.hpp"

namespace harrier::cli {
namespace {

struct Forbidden {
  fs::path path;
  DWORD access;
  /// As in "read the key in FILE".
  std::string deed;
};

std::vector<Forbidden> forbidden_to_steps(const ExaminedHost& examined) {
  const daemon::StateFolder state(examined.state_dir);
  std::vector<Forbidden> all;
  const auto add = [&all](const fs::path& path, DWORD access, std::string_view verb) {
    if (!path.empty()) all.push_back({path, access, fmt::format("{} {}", verb, path.string())});
  };
  for (const daemon::RunnerFolder& runner : state.runners())
    add(runner.path() / daemon::stored::registration_file, FILE_READ_DATA, "read the key in");
  for (const config::GitHubSettings* server : examined.config.all_servers()) {
    for (const fs::path& secret : {server->token_file, server->app_key_file}) add(secret, FILE_READ_DATA, "read");
  }
  for (const fs::path& path : {examined.config_file, state.path(), program_path(), program_path().parent_path()})
    add(path, FILE_WRITE_DATA, "write to");
  if (const std::string pipe = read_attribute(state.control_socket()); !pipe.empty())
    all.push_back({R"(\\.\pipe)" + pipe, GENERIC_READ | GENERIC_WRITE, "reach the control pipe"});
  return all;
}

Finding try_as(const User& user, const std::vector<Forbidden>& forbidden) {
  const std::string check = "job user " + user.name;
  std::vector<std::string> done;
  try {
    if (!can_log_on(user)) {
      return {check, Finding::Verdict::warning, "not tried, since only the system can log on without its password",
              "run `harrier doctor` as the system, with a scheduled task or `psexec -s`"};
    }
    const FileAccess as_user(user);
    for (const Forbidden& each : forbidden) {
      const Fd file = open_file(each.path, each.access, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
      // Windows says that it is in use only to one who has the right.
      const DWORD error = ::GetLastError();
      if (file || error == ERROR_SHARING_VIOLATION || error == ERROR_PIPE_BUSY) done.push_back(each.deed);
    }
  } catch (const Error& error) {
    return {check, Finding::Verdict::error, error.what(), "see whether a group policy takes that right away"};
  }
  if (done.empty())
    return {check, Finding::Verdict::ok,
            fmt::format("it logs on, and was refused all {} of the keys, files and pipes tried", forbidden.size())};
  return {check, Finding::Verdict::error, "steps can " + join(done, "; "),
          "take the account out of Administrators, and keep Harrier in Program Files and secrets in " +
              service_state_folder().string()};
}

}  // namespace

std::vector<Finding> examine_job_rights(const ExaminedHost& examined) {
  using enum Finding::Verdict;
  if (!is_root()) return {{"job user", warning, "not tried", "run this as administrator"}};
  const std::string name =
      examined.config.jobs.user.empty() ? std::string(daemon::packaged_job_user) : examined.config.jobs.user;
  const std::optional<User> common = find_user(name);
  if (!common) {
    return {{"job user", error,
             fmt::format("'{}' does not exist, so steps run as the daemon does, and can read the runners' keys", name),
             "start the service as LocalSystem, which makes the account, or change jobs.user"}};
  }
  const std::vector<Forbidden> forbidden = forbidden_to_steps(examined);
  std::vector<Finding> findings{try_as(*common, forbidden)};
  for (const daemon::StoredRunner& runner : daemon::StateFolder(examined.state_dir).readable_runners()) {
    if (const std::optional<User> own = find_user(daemon::own_user_name(runner.registration.name)))
      findings.push_back(try_as(*own, forbidden));
  }
  return findings;
}

}  // namespace harrier::cli
