#include "base/os/host.hpp"
#include "cli/doctor/doctor_findings.hpp"
#include "daemon/jobs/job_users.hpp"
#include "executors/host.hpp"

namespace harrier::cli {

std::vector<Finding> examine_job_rights(const ExaminedHost& examined) {
  using enum Finding::Verdict;
  if (!is_root()) {
    return {{"isolation", warning,
             "not root, so these are not enforced: a job user apart from the runners' keys, hidden devices, a private "
             "/tmp, and limits on memory, CPU and processes",
             "run the daemon as root, as the package's service does"}};
  }
  const std::string name = daemon::job_user_name(examined.config);
  const std::optional<User> user = find_user(name);
  if (!user) return {{"job user", error, fmt::format("'{}' does not exist", name), "create it, or change jobs.user"}};
  std::vector<Finding> findings{{"job user", user->uid == 0 ? warning : ok, "steps run as " + name}};
  std::vector<fs::path> secrets;
  for (const config::GitHubSettings* server : examined.config.all_servers())
    secrets.insert(secrets.end(), {server->token_file, server->app_key_file});
  for (const fs::path& secret : secrets) {
    const FileAccess as_job_user(*user);
    if (!secret.empty() && !read_attribute(secret).empty())
      findings.push_back(
          {"secrets", error, "steps can read " + secret.string(), "run `chown root: FILE && chmod 600 FILE`"});
  }
  for (const fs::path& file : [] {
         std::vector<fs::path> all = list_folder("/etc/sudoers.d");
         all.emplace_back("/etc/sudoers");
         return all;
       }()) {
    for (const std::string& line : split_list(read_attribute(file), "\n")) {
      // The package's own line only forbids.
      if ((line.starts_with(name) || line.starts_with('%' + name)) && !line.ends_with("!HARRIER_STOPS_HOST"))
        findings.push_back(
            {"sudo", warning, file.string() + " lets steps use sudo, so whoever can run a job here can become root"});
    }
  }
  for (const config::Pool* pool : examined.config.all_pools()) {
    if (pool->grants.groups.empty()) continue;
    findings.push_back({"groups", warning,
                        fmt::format("whoever can run a job {} has the rights of {}",
                                    pool->name.empty() ? "with no pool" : "in the pool " + pool->name,
                                    join(pool->grants.groups, ", "))});
  }
  const std::string cgroups(executors::writable_cgroup_version());
  findings.push_back(!cgroups.empty() ? Finding{"cgroups", ok, cgroups}
                                      : Finding{"cgroups", warning,
                                                "none can be written to, so only variables keep a job to its devices",
                                                "in a container, run it privileged"});
  return findings;
}

}  // namespace harrier::cli
