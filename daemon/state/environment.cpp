#include "daemon/state/environment.hpp"

#include <algorithm>
#include <functional>

#include "base/net/proxy.hpp"
#include "base/os/host.hpp"
#include "base/os/variables.hpp"
#include "base/text/env_file.hpp"
#include "base/text/unicode.hpp"
#include "config/config.hpp"

namespace harrier::daemon {
namespace {

/// Variables that carry the daemon's own secrets, or its line to systemd.
bool is_for_daemon_alone(std::string_view name) {
  return istarts_with(name, "ACTIONS_RUNNER_INPUT_") || name == "HARRIER_HUB_TOKEN" || name == "NOTIFY_SOCKET" ||
         name == "CREDENTIALS_DIRECTORY" || name.starts_with("WATCHDOG_") || name == "JOURNAL_STREAM" ||
         name == "INVOCATION_ID" || name == "STATE_DIRECTORY";
}

/// Harrier's own, and those of Docker's credential helpers and Slurm's client, which it runs.
bool is_tool_setting(std::string_view name) {
  constexpr std::array prefixes{"HARRIER_", "GITHUB_ACTIONS_RUNNER_", "DOCKER_", "AWS_",    "AZURE_",  "GOOGLE_",
                                "SLURM_",   "CLOUDSDK_CORE_",         "SBATCH_", "SQUEUE_", "SCANCEL_"};
  return std::ranges::any_of(prefixes, [name](const char* prefix) { return name.starts_with(prefix); });
}

bool is_out_of_jobs_reach(const std::string& path) {
  return !is_root() || is_roots_alone(path);
}

void keep_on_path(StringMap& variables, const std::function<bool(const std::string&)>& is_kept) {
  std::vector<std::string> folders = split_list(variables["PATH"], platform().list_separator);
  std::erase_if(folders, std::not_fn(is_kept));
  variables["PATH"] = folders.empty() ? usual_search_path() : join(folders, platform().list_separator);
}

StringMap harriers_share(StringMap own, const StringMap& for_steps) {
  std::erase_if(own,
                [](const auto& entry) { return is_network_setting(entry.first) || is_for_daemon_alone(entry.first); });
  for (const auto& [name, value] : for_steps) {
    // Such a setting may name a file that in turn names a program.
    const bool names_a_place = fs::path(value).is_absolute() || name.ends_with("_FILE") || name.ends_with("_CONFIG") ||
                               name.ends_with("_CONF");
    if (is_network_setting(name) || (is_tool_setting(name) && (!names_a_place || is_out_of_jobs_reach(value))))
      own[name] = value;
  }
  own["PATH"] = for_steps.at("PATH");
  keep_on_path(own, is_out_of_jobs_reach);
  return own;
}

void apply_files_of(const fs::path& folder, StringMap& variables) {
  const auto optional_file = [&](const char* name) {
    const std::string text =
        decode_text_file(read_file_if_present(folder / name, config::max_config_bytes).value_or(""));
    // Only Linux has variables and paths that are no text.
    return platform().has_linux_kernel ? text : repair_utf8(text);
  };
  const std::vector<std::string> folders = split_list(optional_file(".path"), "\r\n");
  if (!folders.empty()) variables["PATH"] = join(folders, platform().list_separator);
  apply_env_file(optional_file(".env"), variables);
  std::erase_if(variables, [](const auto& variable) { return is_for_daemon_alone(variable.first); });
  ProxySettings::from_environment(variables).export_to(variables);
}

}  // namespace

bool is_network_setting(std::string_view name) {
  return iequals(name, "http_proxy") || iequals(name, "https_proxy") || iequals(name, "no_proxy") ||
         name == "SSL_CERT_FILE" || name == "SSL_CERT_DIR";
}

bool pins_devices(std::string_view name) {
  return name.ends_with("_VISIBLE_DEVICES") || name == "TPU_VISIBLE_CHIPS" || name == "GPU_DEVICE_ORDINAL";
}

std::string tool_cache_named_in(const StringMap& variables) {
  for (const char* name :
       {"RUNNER_TOOL_CACHE", "RUNNER_TOOLSDIRECTORY", "AGENT_TOOLSDIRECTORY", "agent.ToolsDirectory"}) {
    if (std::string folder = value_or_empty(variables, name); !folder.empty()) return folder;
  }
  return {};
}

void apply_runner_files(const fs::path& folder, StringMap& for_steps, StringMap& own) {
  apply_files_of(folder, own);
  apply_files_of(folder, for_steps);
  // The host has its proxies in both letter cases, and the runner may have named its own in one.
  for (const auto& [name, value] : own) for_steps[name] = value;
  for_steps.try_emplace("PATH", usual_search_path());
}

void apply_env_file(std::string_view bytes, StringMap& environment) {
  Variables variables(&environment);
  for (EnvFile::Entry& entry : EnvFile::parse(bytes).entries) {
    if (entry.value) {
      variables[entry.name] = std::move(*entry.value);
    } else {
      variables.erase(entry.name);
    }
  }
}

Environment Environment::read(const fs::path& state_folder) {
  StringMap variables = current_environment();
  apply_files_of(state_folder, variables);
  variables.try_emplace("PATH", usual_search_path());
  StringMap own = harriers_share(current_environment(), variables);
  return {std::move(variables), std::move(own)};
}

void Environment::withhold_from_harrier(const fs::path& folder) {
  if (folder.empty() || !is_root()) return;
  std::error_code ignored;
  const fs::path real = fs::weakly_canonical(folder, ignored);
  const auto is_outside = [&](const std::string& path) {
    // A link in there may lead out again, and a job can replace it.
    fs::path walked;
    return std::ranges::none_of(fs::path(path), [&](const fs::path& part) {
      return is_within(fs::weakly_canonical(walked /= part, ignored), real);
    });
  };
  keep_on_path(for_harrier, is_outside);
  std::erase_if(for_harrier,
                [&](const auto& entry) { return is_tool_setting(entry.first) && !is_outside(entry.second); });
}

}  // namespace harrier::daemon
