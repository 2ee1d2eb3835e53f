#include "daemon/site.hpp"

#include <algorithm>

#include "base/curl_client.hpp"
#include "base/log.hpp"
#include "base/proxy.hpp"
#include "base/unicode.hpp"

namespace harrier::daemon {
namespace {

/// Variables that carry the daemon's own secrets, or its line to systemd.
bool is_for_daemon_alone(std::string_view name) {
  return istarts_with(name, "ACTIONS_RUNNER_INPUT_") || name == "HARRIER_HUB_TOKEN" || name == "NOTIFY_SOCKET" ||
         name == "CREDENTIALS_DIRECTORY";
}

void fill_from_environment(fs::path& setting, const StringMap& environment, std::string_view variable) {
  if (setting.empty()) setting = value_or_empty(environment, variable);
}

}  // namespace

void apply_env_file(std::string_view bytes, StringMap& environment) {
  const std::string text = replace_all(decode_text_file(bytes), "\r", "\n");
  for (const std::string_view line : split(text, '\n')) {
    const auto pair = split_once(line, "=");
    const std::string name(pair ? trim(pair->first) : "");
    if (name.empty() || name.starts_with('#')) continue;
    if (pair->second.empty()) {
      environment.erase(name);
    } else {
      environment[name] = pair->second;
    }
  }
}

void apply_path_file(std::string_view bytes, StringMap& environment) {
  const std::vector<std::string> lines = split_list(decode_text_file(bytes), "\r\n");
  if (!lines.empty()) environment["PATH"] = join(lines, ":");
}

Site::Site(Loop loop, StateFolder state, Config config)
    : loop_(std::move(loop)),
      state_(std::move(state)),
      config_(std::move(config)),
      configured_ca_pem_(read_ca_file(config_.github.ca_file)),
      environment_(current_environment()) {
  make_directories(state_.path());
  const auto optional_file = [this](const char* name) {
    return read_file_if_present(state_.path() / name, max_config_bytes).value_or("");
  };
  apply_path_file(optional_file(".path"), environment_);
  apply_env_file(optional_file(".env"), environment_);
  setup_info_ = decode_text_file(optional_file(".setup_info"));
  std::erase_if(environment_, [](const auto& variable) { return is_for_daemon_alone(variable.first); });
  environment_.try_emplace("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  ProxySettings::from_environment(environment_).export_to(environment_);

  fill_from_environment(config_.jobs.started_hook, environment_, "ACTIONS_RUNNER_HOOK_JOB_STARTED");
  fill_from_environment(config_.jobs.completed_hook, environment_, "ACTIONS_RUNNER_HOOK_JOB_COMPLETED");
  for (const char* variable :
       {"RUNNER_TOOL_CACHE", "RUNNER_TOOLSDIRECTORY", "AGENT_TOOLSDIRECTORY", "agent.ToolsDirectory"}) {
    fill_from_environment(config_.jobs.shared_tool_cache, environment_, variable);
  }
}

void Site::choose_job_user() {
  std::string& name = config_.jobs.user;
  if (!is_root()) {
    if (!name.empty()) log_warning("jobs.user is ignored: only a daemon that runs as root can change user");
    name.clear();
    return;
  }
  if (name.empty()) name = find_user("harrier-job") ? "harrier-job" : "nobody";
  job_user_ = find_user(name);
  if (!job_user_) throw UsageError("the job user '{}' does not exist; create it, or change jobs.user", name);

  const fs::path work = state_.path() / "work";
  make_directories(work, 0711);
  // The state folder holds nothing open to others, so letting them pass through it gives nothing away.
  fs::permissions(state_.path(), fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
  const FileAccess as_job_user(*job_user_);
  fs::path walked;
  for (const fs::path& part : work) {
    if (is_folder((walked /= part) / ".")) continue;
    throw Error(
        "the job user '{}' cannot enter {}, so no step could run under {}; run `chmod o+x` on it, or choose another "
        "--state-dir",
        name, walked.string(), work.string());
  }
}

void Site::prepare_work_folder(const fs::path& folder) const {
  make_directories(folder, 0700);
  if (job_user_) give_to_user(folder, *job_user_);
}

std::string Site::ca_pem(const StoredRunner& runner) const {
  return contains(configured_ca_pem_, runner.ca_pem) ? configured_ca_pem_ : configured_ca_pem_ + runner.ca_pem;
}

protocol::Connection Site::connection(const StoredRunner& runner) {
  const std::string trusted = ca_pem(runner);
  std::unique_ptr<HttpClient>& client = clients_[trusted];
  if (!client) client = make_http_client(loop_, {.private_ca_pem = trusted, .environment = environment_});
  protocol::Connection connection{.http = client.get()};
  for (const std::string& version : {runner.runner_version, config_.github.runner_version}) {
    if (!version.empty()) connection.runner_version = version;
  }
  const protocol::Registration& registration = runner.registration;
  if (!registration.client_id.empty()) {
    connection.user_agent_suffix = fmt::format("ClientId/{} RunnerId/{} GroupId/{} ", registration.client_id,
                                               registration.id, registration.group_id);
  }
  connection.user_agent_suffix += value_or_empty(environment_, "GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT");
  return connection;
}

}  // namespace harrier::daemon
