#include "base/os/accounts.hpp"
#include "cli/doctor/doctor_findings.hpp"
#include "cli/runners/import_setup.hpp"
#include "daemon/jobs/imported_jobs.hpp"

namespace harrier::cli {
namespace {

Finding examine_old_user(std::string check, const std::string& name) {
  const std::string fix = "set jobs.user_per_runner = true, or import it again with --replace --user NAME";
  const std::optional<User> user = find_user(name);
  if (!user) return {std::move(check), Finding::Verdict::error, fmt::format("its user '{}' does not exist", name), fix};
  if (user->uid != 0)
    return {
        std::move(check), Finding::Verdict::ok,
        fmt::format("steps run as {}, with that user's home{}", name, platform().has_linux_kernel ? " and sudo" : "")};
  return {std::move(check), Finding::Verdict::warning, "steps run as root, and can read every runner's key", fix};
}

}  // namespace

std::vector<Finding> examine_imports(const ExaminedHost& examined) {
  std::vector<Finding> findings;
  for (const daemon::StoredRunner& runner : daemon::StateFolder(examined.state_dir).readable_runners()) {
    if (!runner.old_setup) continue;
    const std::string check = "import " + runner.registration.name;
    if (daemon::keeps_old_user(runner, examined.config))
      findings.push_back(examine_old_user(check, runner.old_setup->user));
    if (const fs::path key = old_key_file(*runner.old_setup); owner_of_entry(key)) {
      findings.push_back({check, Finding::Verdict::warning, "jobs may read the runner's key in " + key.string(),
                          "remove that file; Harrier has a copy"});
    }
  }
  return findings;
}

}  // namespace harrier::cli
