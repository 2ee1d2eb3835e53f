#include "worker/job/job_setup.hpp"

#include "base/log.hpp"
#include "base/net/proxy.hpp"
#include "base/net/trust_store.hpp"
#include "base/os/host.hpp"
#include "base/version.hpp"
#include "protocol/job/launch_client.hpp"

namespace harrier::worker {
namespace {

using workflow::Value;

void write_group(StepLog& log, std::string_view title, const std::vector<std::string>& lines) {
  if (lines.empty()) return;
  log.write(fmt::format("##[group]{}", title));
  for (const std::string& line : lines) log.write(line);
  log.write("##[endgroup]");
}

std::vector<std::string> lines_of(const Value& object, std::string_view indent) {
  std::vector<std::string> lines;
  for (const auto& [name, value] : object.object())
    lines.push_back(fmt::format("{}{}: {}", indent, name, value.to_string()));
  return lines;
}

/// Text that is only there to be shown must not fail the job.
Value parse_for_display(const std::string& json, std::string_view what, StepLog& log) {
  try {
    return trim(json).empty() ? Value() : workflow::from_json(json);
  } catch (const Error& error) {
    log.write(fmt::format("Cannot show {}: {}", what, error.what()));
    return {};
  }
}

void add_git_setting(JobEnvironment& environment, std::string name, std::string value) {
  const std::int64_t count = parse_integer(environment.host_variable("GIT_CONFIG_COUNT")).value_or(0);
  environment.set_host_variable(fmt::format("GIT_CONFIG_KEY_{}", count), std::move(name));
  environment.set_host_variable(fmt::format("GIT_CONFIG_VALUE_{}", count), std::move(value));
  environment.set_host_variable("GIT_CONFIG_COUNT", std::to_string(count + 1));
}

/// Lets Node and git in steps trust the runner's private CA as well as what they trusted before.
void share_private_ca(const JobInputs& job, JobEnvironment& environment) {
  if (job.assignment.ca_pem.empty()) return;
  const fs::path in_containers = "/__w/_harrier/certificates";
  const fs::path folder = job.folders.support / "certificates";
  make_directories(folder);
  environment.add_mount({.source = folder.string(), .target = in_containers.string(), .read_only = true});
  for (const std::string variable : {"NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"}) {
    const fs::path earlier = environment.host_variable(variable);
    const fs::path bundle = folder / (to_lower(variable) + ".pem");
    const bool replaces_systems = earlier.empty() && variable == "GIT_SSL_CAINFO";
    write_file(bundle, job.assignment.ca_pem + '\n' +
                           (replaces_systems   ? system_certificates()
                            : is_file(earlier) ? read_file(earlier)
                                               : ""));
    environment.set_path_variable(variable, bundle, in_containers / bundle.filename());
  }
  if (platform().has_linux_kernel) return;
  // Git for Windows would pass over that file, and ask the private CA for a list of revocations.
  add_git_setting(environment, "http.schannelUseSSLCAInfo", "true");
  add_git_setting(environment, "http.schannelCheckRevoke", "false");
}

void evaluate_outputs(const protocol::JobMessage& message, const workflow::Scope& scope, const Masker& masker,
                      StepLog& log, protocol::JobReport& report) {
  if (message.outputs.is_null()) return;
  log.write("Evaluate and set job outputs");
  for (auto& [name, value] : workflow::evaluate_string_map(message.outputs, scope)) {
    if (value.empty()) continue;
    if (masker.contains_secret(value)) {
      log.warning(fmt::format("Skip output '{}' since it may contain secret.", name));
    } else {
      log.write(fmt::format("Set output '{}'", name));
      report.outputs.emplace_back(std::move(name), std::move(value));
    }
  }
}

void evaluate_environment_url(const protocol::JobMessage& message, const workflow::Scope& scope, const Masker& masker,
                              StepLog& log, protocol::JobReport& report) {
  if (message.environment_url.is_null()) return;
  log.write("Evaluate and set environment url");
  std::string url = workflow::evaluate_string(message.environment_url, scope);
  if (masker.contains_secret(url)) {
    return log.warning(
        fmt::format("Skip setting environment url as environment '{}' may contain secret.", message.environment_name));
  }
  log.write("Evaluated environment url: " + url);
  report.environment_url = std::move(url);
}

}  // namespace

void register_secrets(const protocol::JobMessage& message, const StringMap& environment, Masker& masker) {
  for (const auto& [name, variable] : message.variables) {
    if (variable.secret && !iequals(name, "ACTIONS_STEP_DEBUG") && !iequals(name, "ACTIONS_RUNNER_DEBUG"))
      masker.add_secret(trim(variable.value));
  }
  for (const std::string& pattern : message.mask_patterns) {
    masker.add_value(pattern);
    try {
      if (!pattern.empty()) masker.add_pattern(pattern);
    } catch (const Error& error) {
      log_warning("one of the server's mask patterns is used as plain text only: {}", error.what());
    }
  }
  for (const std::string& secret : message.endpoint_secrets) masker.add_value(secret);
  for (const std::string& password : ProxySettings::from_environment(environment).passwords())
    masker.add_value(password);
  if (const std::string token = message.variable("system.github.token"); !token.empty())
    masker.add_value(protocol::basic_credential(token));
}

void introduce_job(const JobInputs& job, const JobEnvironment& environment, StepLog& log) {
  const auto write_unless_empty = [&log](std::string_view format, const std::string& value) {
    if (!value.empty()) log.write(fmt::format(fmt::runtime(format), value));
  };
  log.write(fmt::format("Current runner version: '{}' (Harrier {})", job.assignment.runner_version, harrier_version()));
  write_unless_empty("Runner name: '{}'", job.assignment.runner_name);
  write_unless_empty("Runner group name: '{}'", job.message.variable("system.runnerGroupName"));
  write_unless_empty("Machine name: '{}'", host_name());
  const Value setup_info = parse_for_display(job.assignment.setup_info, ".setup_info", log);
  for (const Value& info : setup_info.array()) {
    const std::string& title = info["group"].string();
    if (!istarts_with(title, "_internal_"))
      write_group(log, title.empty() ? "Machine Setup Info" : title, split_list(info["detail"].string(), "\r\n"));
  }
  const Value permissions =
      parse_for_display(job.message.variable("system.github.token.permissions"), "the token's permissions", log);
  write_group(log, "GITHUB_TOKEN Permissions", lines_of(permissions, ""));
  write_unless_empty("Secret source: {}", job.context("github")["secret_source"].string());
  write_unless_empty("Cache mode: {}", job.message.variable("actions_cache_mode"));
  const ProxySettings proxies = ProxySettings::from_environment(environment.host_variables());
  const auto shown = [](const std::string& proxy) { return printable_url(ProxyAddress::parse(proxy).url); };
  write_unless_empty("Runner is running behind proxy server '{}' for all HTTP requests.", shown(proxies.http));
  write_unless_empty("Runner is running behind proxy server '{}' for all HTTPS requests.", shown(proxies.https));
  for (const std::string& line : job.placement.shortfalls) log.write(line);
  if (job.message.wants_debugger)
    log.warning("This job asks for the debugger, which Harrier lacks. It runs without one, and waits for no client.");
}

void prepare_folders(const JobInputs& job, JobEnvironment& environment) {
  // Without a job user, the daemon's own home would be one for all servers.
  const bool needs_home =
      job.placement.user.empty() && job.placement.profile.empty() && !job.assignment.server_name.empty();
  if (needs_home || job.placement.home == job.folders.home) job.folders.prepare_home();
  if (needs_home) environment.set_host_variable(std::string(platform().home_variable), job.folders.home.string());
  job.folders.prepare(job.message.workspace_clean);
  environment.adopt_user(job.placement);
  // Such as XDG_RUNTIME_DIR, which that has just taken for the daemon's.
  for (const auto& [name, value] : job.assignment.imported.variables) {
    if (job.assignment.imported.keeps_user) environment.offer_variable(name, value);
  }
  for (const auto& [name, value] : job.assignment.grants.variables) environment.set_host_variable(name, value);
  share_private_ca(job, environment);
}

void conclude_setup(const JobInputs& job, StepLog& log) {
  if (const std::string called = job.message.variable("system.workflowFileFullPath"); !called.empty()) {
    const std::string ref = job.message.variable("system.workflowFileRef");
    const std::string commit = job.message.variable("system.workflowFileSha");
    log.write("Uses: " + called +
              (commit.empty() ? ""
               : ref.empty()  ? '@' + commit
                              : fmt::format("@{} ({})", ref, commit)));
    write_group(log, " Inputs", lines_of(job.context("inputs"), "  "));
  }
  log.write("Complete job name: " + job.message.ticket.display_name);
}

bool evaluate_job_results(const protocol::JobMessage& message, const workflow::Scope& scope, const Masker& masker,
                          StepLog& log, protocol::JobReport& report) {
  bool succeeded = true;
  for (const auto& [evaluate, complaint] :
       {std::pair(&evaluate_outputs, "Fail to evaluate job outputs"),
        std::pair(&evaluate_environment_url, "Failed to evaluate environment url")}) {
    try {
      evaluate(message, scope, masker, log, report);
    } catch (const Error& error) {
      log.error(complaint);
      log.error(error.what());
      succeeded = false;
    }
  }
  return succeeded;
}

}  // namespace harrier::worker
