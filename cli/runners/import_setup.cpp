#include "cli/runners/import_setup.hpp"

#include <algorithm>

#include "base/os/accounts.hpp"
#include "base/text/json.hpp"
#include "base/text/unicode.hpp"
#include "daemon/jobs/imported_jobs.hpp"
#include "daemon/state/environment.hpp"

namespace harrier::cli {
namespace {

constexpr std::string_view key_file_name = ".credentials_rsaparams";

OldUser require_old_user(const std::string& word, std::string source) {
  std::optional<User> user = find_user_by_name_or_id(word);
  if (!user) throw UsageError("the user '{}' ({}) does not exist; name the runner's user with --user", word, source);
  return {std::move(*user), std::move(source)};
}

fs::path old_work_folder(const OldRunner& old) {
  std::string name;
  for (const char* file : {".runner_migrated", ".runner"}) {
    const Json settings = try_parse_json(decode_text_file(value_or_empty(old.files, file))).value_or(Json());
    if (name.empty()) name = json_string(settings, "workFolder");
  }
  const fs::path spelt = (old.folder / (name.empty() ? "_work" : name) / "").lexically_normal().parent_path();
  std::error_code error;
  const fs::path real = fs::weakly_canonical(spelt, error);
  return error ? spelt : real;
}

/// Root gives all that is in a work folder to its user before each job. So it must be one that is that user's already.
std::string obstacle_to_work_folder(const fs::path& work, const OldRunner& old, const User& user,
                                    const std::vector<daemon::StoredRunner>& others) {
  fs::path existing = work;
  while (!owner_of_entry(existing) && existing.has_relative_path()) existing = existing.parent_path();
  std::error_code ignored;
  if (!fs::is_directory(fs::symlink_status(existing, ignored))) return existing.string() + " is not a folder";
  if (owner_of_entry(existing) != user.uid) return fmt::format("{} is not {}'s", existing.string(), user.name);
  if (is_within(fs::weakly_canonical(user.home, ignored), work)) return "it holds the user's home";
  if (is_within(old.folder, work)) return "it holds the runner itself";
  for (const daemon::StoredRunner& other : others) {
    if (other.old_setup && other.old_setup->work_folder == work)
      return fmt::format("the runner {} has it", other.registration.name);
  }
  return {};
}

}  // namespace

OldUser find_old_user(const OldRunner& old, const std::string& named) {
  if (!named.empty()) return require_old_user(named, "from --user");
  // Its usual account there, Network Service, can make itself the system's.
  if (!platform().has_linux_kernel) return {};
  if (old.service) {
    const std::string& user = old.service->user;
    return require_old_user(user.empty() ? "root" : user, "from " + old.service->unit.string());
  }
  const UserId owner = owner_of_entry(old.folder).value_or(0);
  if (owner != 0) return require_old_user(std::to_string(owner), "the owner of its folder");
  // svc.sh gives the first to the service's user, and it stays when the service is gone. config.sh makes the second.
  for (const std::string_view name : {std::string_view("runsvc.sh"), key_file_name}) {
    const UserId id = owner_of_entry(old.folder / name).value_or(0);
    if (id != 0) return require_old_user(std::to_string(id), fmt::format("the owner of its {}", name));
  }
  if (!is_roots_alone(old.folder / key_file_name)) {
    throw UsageError(
        "{} is root's, but others can change or replace it; name the user that its jobs ran as with --user, even if "
        "that is root",
        old.folder.string());
  }
  return require_old_user("root", "the owner of its folder");
}

daemon::OldSetup find_old_setup(const OldRunner& old, const User& user, const StringMap& variables,
                                const std::vector<daemon::StoredRunner>& others, std::vector<std::string>& notes) {
  daemon::OldSetup setup{.folder = old.folder};
  if (!platform().has_linux_kernel) {
    setup.user = user.name;
    notes.push_back(
        fmt::format("Its jobs get a new work folder{}. To keep its tools, name {} in jobs.tool_cache",
                    user.name.empty() ? ", and an account of their own unless you name one with --user" : "",
                    (old_work_folder(old) / "_tool").string()));
    return setup;
  }
  if (!is_root() && user.uid != own_user_id()) {
    notes.push_back(
        fmt::format("Left out its user {}, with its work folder and tool cache: only root can run jobs as another user",
                    user.name));
    return setup;
  }
  setup.user = user.name;
  if (old.service) {
    setup.primary_group = old.service->group;
    setup.groups = old.service->groups;
  }
  const fs::path work = old_work_folder(old);
  if (const std::string obstacle = obstacle_to_work_folder(work, old, user, others); obstacle.empty()) {
    setup.work_folder = work;
  } else {
    notes.push_back(
        fmt::format("Left out its work folder {}, since {}. Its jobs get a new one, unless you mend that and import it "
                    "again with --replace",
                    work.string(), obstacle));
  }
  if (const std::string named = daemon::tool_cache_named_in(variables); !named.empty()) {
    setup.tool_cache = (old.folder / named).lexically_normal();
  } else if (!setup.work_folder.empty() || owner_of_entry(work / "_tool") == user.uid) {
    setup.tool_cache = work / "_tool";
  }
  return setup;
}

std::vector<std::string> describe_old_setup(const daemon::StoredRunner& runner, const OldUser& user,
                                            const config::Config& config) {
  const daemon::OldSetup& setup = runner.old_setup.value();
  const std::string& name = user.user.name;
  if (setup.user.empty()) return {};
  if (!platform().has_linux_kernel) return {"The service runs its jobs as " + name};
  if (!daemon::keeps_old_user(runner, config)) {
    return {
        fmt::format("Its jobs get a user and a work folder of their own, since jobs.user_per_runner is true. Remove "
                    "that key, and they keep {}'s home, groups, sudo, work folder and tool cache",
                    name)};
  }
  std::vector<std::string> lines{fmt::format("Kept the user {} ({}), with its groups and its sudo", name, user.source)};
  std::vector<std::string> groups = setup.groups;
  if (!setup.primary_group.empty()) groups.insert(groups.begin(), setup.primary_group);
  if (!groups.empty()) lines.push_back("Kept the groups of its service: " + join(groups, ", "));
  if (is_folder(user.user.home) && user.user.home != "/") lines.push_back("Kept the home " + user.user.home.string());
  if (!setup.work_folder.empty()) lines.push_back("Kept the work folder " + setup.work_folder.string());
  if (!setup.tool_cache.empty()) lines.push_back("Kept the tool cache " + setup.tool_cache.string());
  if (!config.jobs.allow_daemons)
    lines.emplace_back(
        "The processes and containers of a job now end with it. If its jobs deploy any, set jobs.allow_daemons");
  if (!is_root()) return lines;
  lines.push_back(user.user.uid == 0
                      ? "Its jobs run as root, so they can read the key of every runner here, and leave their sandbox"
                      : fmt::format("Its jobs can read and change all that {} can, and so each other's files", name));
  lines.emplace_back(
      "To give each runner a user of its own instead, with an empty home, set jobs.user_per_runner = true and restart "
      "the daemon");
  return lines;
}

fs::path old_key_file(const daemon::OldSetup& setup) {
  return setup.folder / key_file_name;
}

}  // namespace harrier::cli
