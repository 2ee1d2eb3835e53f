#include "daemon/jobs/imported_jobs.hpp"

#include "base/os/accounts.hpp"
#include "base/text/unicode.hpp"
#include "daemon/state/environment.hpp"

namespace harrier::daemon {

bool keeps_old_user(const StoredRunner& runner, const config::Config& config) {
  if (!runner.old_setup || runner.old_setup->user.empty()) return false;
  if (can_change_user()) return !config.user_per_runner.value_or(false);
  const std::optional<User> own = find_user_by_id(own_user_id());
  return own && own->name == runner.old_setup->user;
}

void apply_old_environment(const RunnerFolder& folder, link::Assignment& assignment) {
  const StringMap hosts = assignment.environment;
  StringMap& variables = assignment.environment;
  StringMap& own = assignment.imported.variables;
  apply_runner_files(folder.path(), variables, own);
  // A lease numbers its devices anew, and sets these itself.
  if (assignment.devices) {
    std::erase_if(
        own, [&variables](const auto& entry) { return pins_devices(entry.first) && variables.erase(entry.first); });
  }
  // A setting that the configuration itself has stays.
  const auto follow = [&](fs::path& setting, const std::string& value, const std::string& hosts_value) {
    if (setting.empty() || setting == hosts_value) setting = value;
  };
  link::JobSettings& jobs = assignment.settings;
  follow(jobs.started_hook, value_or_empty(variables, started_hook_variable),
         value_or_empty(hosts, started_hook_variable));
  follow(jobs.completed_hook, value_or_empty(variables, completed_hook_variable),
         value_or_empty(hosts, completed_hook_variable));
  if (const std::string named = tool_cache_named_in(own); !named.empty())
    follow(jobs.shared_tool_cache, named, tool_cache_named_in(hosts));
  if (const auto text = read_file_if_present(folder.path() / ".setup_info", config::max_config_bytes))
    assignment.setup_info = decode_text_file(*text);
}

void apply_old_user(const OldSetup& old, link::Assignment& assignment) {
  // Not the job user's groups: through them it would get a `sudo` that it never had.
  assignment.settings.groups_of.clear();
  assignment.imported.primary_group = old.primary_group;
  assignment.imported.groups = old.groups;
  assignment.imported.keeps_user = true;
  // Its runners share one home, where Bazel, Poetry and others file what they keep under the workspace's path.
  assignment.confinement.same_paths = assignment.confinement.same_paths.value_or(false);
  if (!old.work_folder.empty()) {
    assignment.work_folder = old.work_folder;
    assignment.imported.keeps_work_folder = true;
  }
  const fs::path named = tool_cache_named_in(assignment.imported.variables);
  const fs::path& tools = named.is_absolute() ? named : old.tool_cache;
  if (tools.empty() || tools == assignment.work_folder / "_tool") return;
  // Jobs install there for good, as they always have. So no overlay may lie on it, and no link be put into it.
  assignment.imported.tool_cache = tools;
  assignment.settings.shared_tool_cache.clear();
}

}  // namespace harrier::daemon
