#include "hub/runs/job_message.hpp"

#include <algorithm>
#include <array>

#include "base/crypto/crypto.hpp"
#include "base/net/url.hpp"
#include "base/text/json.hpp"

namespace harrier::hub {
namespace {

using workflow::ActionReference;
using workflow::Step;
using workflow::Token;
using workflow::Value;

/// What github.com sends, less the flags that no current runner reads, and those for ARM32, snapshots and parser
/// trials.
constexpr auto usual_features = std::to_array<std::pair<const char*, const char*>>({
    {"Actions.EnableHttpRedirects", "true"},
    {"DistributedTask.AllowRunnerContainerHooks", "true"},
    {"DistributedTask.DeprecateStepOutputCommands", "true"},
    {"DistributedTask.EnhancedAnnotations", "true"},
    {"DistributedTask.LogTemplateErrorsAsDebugMessages", "true"},
    {"RunService.FixEmbeddedIssues", "true"},
    {"actions.runner.requirenode24", "false"},
    {"actions.runner.usenode24bydefault", "true"},
    {"actions.runner.warnonnode20", "true"},
    {"actions_add_check_run_id_to_job_context", "true"},
    {"actions_batch_action_resolution", "false"},
    {"actions_container_action_runner_temp", "true"},
    {"actions_display_helpful_actions_download_errors", "true"},
    {"actions_runner_allow_artifacts_file", "false"},
    {"actions_runner_emit_composite_markers", "false"},
    {"actions_runner_node20_removal_date", ""},
    {"actions_runner_node24_default_date", "June 16th, 2026"},
    {"actions_self_repository", "true"},
    {"actions_service_container_command", "true"},
    {"actions_set_orchestration_id_env_for_actions", "true"},
    {"actions_skip_retry_complete_job_upon_known_errors", "true"},
    {"actions_use_bearer_token_for_codeload", "false"},
    {"actions_uses_cache_service_v2", "true"},
    {"system.github.results_upload_with_sdk", "true"},
    {"system.runner.lowdiskspacethreshold", "100"},
});

/// The kinds of credential that github.com has every job mask, and last the hub's own.
constexpr std::array mask_patterns{
    // A JSON Web Token whose header starts with alg, kid, typ or x5t.
    R"(\beyJ(?:hbGci|raWQi|0eXAi|4NXQi)Oi[^"';\s]+)",
    // In a header, a connection string, a command line and a URL.
    R"(\bBearer\s+[^"';\s]+)",
    R"(\b(?i:pwd|password)=(?:"[^"]+"|[^"';\s]+))",
    R"(\s+-(?i:pwd|password)\s+(?:"[^"]+"|[^"';\s]+))",
    R"([A-Za-z][A-Za-z\d+,.-]*://[A-Za-z\d!$%&'()*+,.;=_~-]+:[A-Za-z\d!$%&'()*+,.:;=_~-]*@)",
    // GitHub: an old installation token, the tokens with a prefix, a fine-grained one, and a signed link to a package.
    R"(\bv1\.[A-Fa-f0-9]{40}\b)",
    R"(\bgh[oprsu]_[0-9A-Za-z]{36}\b)",
    R"(\bgithub_pat_[0-9][0-9A-Za-z]{21}_[0-9A-Za-z]{59}\b)",
    R"(\bx-ghcr-signature=[^&]+)",
    // Azure: an application's secret, then keys of 64 and 32 bytes, and those of Functions, Search, Container Registry
    // and Redis. Each has its service's mark at a fixed place.
    R"(\b[A-Za-z0-9._~-]{3}(?:7Q~[A-Za-z0-9._~-]{31}|8Q~[A-Za-z0-9._~-]{34})\b)",
    R"((?:^|[^A-Za-z0-9/+])[A-Za-z0-9/+]{76}(?:ACDb|APIM|\+ABa|\+AMC|\+ASt)[A-Za-z0-9/+]{5}[AQgw]==)",
    R"((?:^|[^A-Za-z0-9/+])[A-Za-z0-9/+]{33}(?:AIoT|\+AEh|\+ARm|\+ASb)[A-P][A-Za-z0-9/+]{5}=)",
    R"(\b[A-Za-z0-9_-]{44}AzFu[A-Za-z0-9_-]{5}[AQgw]==)",
    R"(\b[A-Za-z0-9]{42}AzSe[A-D][A-Za-z0-9]{5}\b)",
    R"(\b[A-Za-z0-9/+]{42}\+ACR[A-D][A-Za-z0-9/+]{5}\b)",
    R"(\b[A-Za-z0-9]{33}AzCa[A-P][A-Za-z0-9]{5}=)",
    // NuGet and npm.
    R"(\boy2[a-p][a-z0-9]{15}[aq][a-z0-9]{11}[eu][357bdfhjlnprtvxz][a-p][a-z0-9]{11}[4aeimquy]\b)",
    R"(\bnpm_[A-Za-z0-9]{36}\b)",
    // A signed link to a log, an artifact or a cache entry.
    R"((?<=[?&]sig=)[^&\s]+)",
};

Json encode_context(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::null: return nullptr;
    case Value::Kind::boolean: return value.boolean();
    case Value::Kind::number: return value.number();
    case Value::Kind::string: return value.string();
    case Value::Kind::array: {
      Json array{{"t", 1}};
      for (const Value& item : value.array()) array["a"].push_back(encode_context(item));
      return array;
    }
    case Value::Kind::object: break;
  }
  Json object{{"t", value.object().keys() == workflow::Object::Keys::case_sensitive ? 5 : 2}};
  for (const auto& [key, member] : value.object()) object["d"].push_back({{"k", key}, {"v", encode_context(member)}});
  return object;
}

class TokenEncoder {
 public:
  explicit TokenEncoder(const std::vector<std::string>& file_table) : file_table_(file_table) {}

  /// A key that is absent is null on the wire, but a null inside a collection is a token.
  Json optional(const Token& token) const { return token.is_null() ? Json() : encode(token); }

  Json list(const std::vector<Token>& tokens) const {
    Json encoded = Json::array();
    for (const Token& token : tokens) encoded.push_back(encode(token));
    return encoded;
  }

 private:
  Json encode(const Token& token) const {
    Json encoded{{"type", static_cast<int>(token.kind())}};
    const workflow::Position& position = token.position();
    if (const auto file = std::ranges::find(file_table_, position.file_name()); file != file_table_.end()) {
      encoded.update({{"file", file - file_table_.begin() + 1}, {"line", position.line}, {"col", position.column}});
    }
    switch (token.kind()) {
      case Token::Kind::string: encoded["lit"] = token.text(); break;
      case Token::Kind::expression: encoded["expr"] = token.text(); break;
      case Token::Kind::insert: encoded["directive"] = "insert"; break;
      case Token::Kind::boolean: encoded["bool"] = token.value().boolean(); break;
      case Token::Kind::number: encoded["num"] = number(token.value()); break;
      case Token::Kind::null: break;
      case Token::Kind::sequence:
        if (!token.items().empty()) encoded["seq"] = list(token.items());
        break;
      case Token::Kind::mapping:
        for (const auto& [key, value] : token.entries()) {
          encoded["map"].push_back({{"Key", encode(key)}, {"Value", encode(value)}});
        }
        break;
    }
    return encoded;
  }

  /// .NET writes the numbers that JSON lacks as "Infinity" and "NaN".
  static Json number(const Value& value) {
    return std::isfinite(value.number()) ? Json(value.number()) : Json(value.to_string());
  }

  const std::vector<std::string>& file_table_;
};

Json encode_reference(const ActionReference& reference) {
  Json encoded{{"type", "repository"}};
  switch (reference.kind) {
    case ActionReference::Kind::script: return {{"type", "script"}};
    case ActionReference::Kind::docker: return {{"type", "containerRegistry"}, {"image", reference.image}};
    case ActionReference::Kind::local: encoded["repositoryType"] = "self"; break;
    case ActionReference::Kind::self: encoded["repositoryType"] = "selfRepository"; break;
    case ActionReference::Kind::repository:
      encoded.update({{"repositoryType", "GitHub"}, {"name", reference.name}, {"ref", reference.ref}});
      break;
  }
  if (!reference.path.empty()) encoded["path"] = reference.path;
  return encoded;
}

Json encode_step(const Step& step, const TokenEncoder& tokens) {
  Json encoded{{"id", make_uuid()},
               {"name", step.context_name},
               {"contextName", step.context_name},
               {"condition", step.condition},
               {"continueOnError", tokens.optional(step.continue_on_error)},
               {"timeoutInMinutes", tokens.optional(step.timeout_minutes)}};
  if (!step.display_name.is_null()) encoded["displayNameToken"] = tokens.optional(step.display_name);
  if (!step.parallel_group.empty()) encoded["parallelGroupId"] = step.parallel_group;
  if (step.kind == Step::Kind::action) {
    encoded.update({{"type", "action"}, {"reference", encode_reference(step.reference)}});
    if (!step.env.is_null()) encoded["environment"] = tokens.optional(step.env);
    if (!step.inputs.is_null()) encoded["inputs"] = tokens.optional(step.inputs);
    if (step.background) encoded["background"] = true;
  } else {
    encoded["type"] = "backgroundStepControl";
    encoded["controlType"] = step.kind == Step::Kind::wait     ? "wait"
                             : step.kind == Step::Kind::cancel ? "cancel"
                                                               : "wait-all";
    if (!step.targets.empty()) encoded["stepIds"] = step.targets;
  }
  return encoded;
}

/// Node does not resolve `*.localhost`, so services go by address. The stock actions take any server that is not
/// `*.localhost` for an Enterprise Server and refuse to store artifacts on it, so `github.server_url` goes by name.
struct JobUrls {
  std::string services;
  std::string server;

  explicit JobUrls(const std::string& origin) {
    Url url = *Url::parse(origin);
    if (url.host == "localhost" || url.host.ends_with(".localhost")) url.host = "127.0.0.1";
    services = url.origin();
    if (url.host == "127.0.0.1" || url.host == "[::1]") url.host = "hub.localhost";
    server = url.origin();
  }
};

Json encode_variables(const planner::PlannedJob& job, const JobGrant& grant, const JobUrls& urls) {
  Json variables = Json::object();
  const auto set = [&](const std::string& name, const std::string& value) { variables[name] = {{"value", value}}; };
  const auto set_secret = [&](const std::string& name, const std::string& value) {
    variables[name] = {{"value", value}, {"isSecret", true}};
  };
  for (const auto& [name, value] : job.secrets) {
    if (!iequals(name, "github_token")) set_secret(name, value);
  }
  set_secret("system.github.token", grant.github_token);
  set_secret("github_token", grant.token_secret);
  set("system.github.job", job.id);
  set("system.github.token.permissions", dump_json(job.permissions));
  if (!grant.is_legacy) {
    set("system.github.results_endpoint", urls.services + '/');
    set("system.github.launch_endpoint", urls.services);
  }
  set("system.orchestrationId", orchestration_id(job, grant.plan_id));
  set("system.phaseDisplayName", job.display_name);
  set("system.runnerEnvironment", "self-hosted");
  set("system.runnerGroupName", grant.runner_group);
  IgnoreCaseMap<std::string> features = grant.features;
  features.insert(usual_features.begin(), usual_features.end());
  for (const auto& [name, value] : features) {
    if (!variables.contains(name)) set(name, value);
  }
  // Asks Harrier's worker to store at once the lines that it cuts or drops from the feed, since followers wait for
  // them.
  set("harrier.store_unfed_lines", "true");
  return variables;
}

Json encode_endpoint(const planner::PlannedJob& job, const JobGrant& grant, const JobUrls& urls) {
  const std::string id_token_url =
      fmt::format("{}/run//idtoken/{}/{}?api-version=2.0", urls.services, grant.plan_id, grant.job_id);
  return {
      {"name", "SystemVssConnection"},
      {"url", urls.services + (grant.is_legacy ? "/pipelines/" : "/run/")},
      {"isShared", false},
      {"isReady", true},
      {"authorization", {{"scheme", "OAuth"}, {"parameters", {{"AccessToken", grant.job_token}}}}},
      {"data",
       {{"PipelinesServiceUrl", urls.services + "/pipelines/"},
        {"ResultsServiceUrl", urls.services + '/'},
        {"CacheServerUrl", urls.services + "/cache/"},
        {"FeedStreamUrl", grant.is_legacy ? "" : replace_all(urls.services, "https://", "wss://") + "/_ws/ingest.sock"},
        {"GenerateIdTokenUrl", may_request_id_token(job) ? id_token_url : ""}}}};
}

Json encode_contexts(const planner::PlannedJob& job, const JobGrant& grant, const JobUrls& urls) {
  const Value planned = job.contexts;
  const Value contexts = planned
                             .with("github", planned["github"]
                                                 .with("server_url", urls.server)
                                                 .with("api_url", urls.services + "/api/v3")
                                                 .with("graphql_url", urls.services + "/api/graphql"))
                             .with("job", planned["job"].with("check_run_id", static_cast<double>(grant.check_run_id)));
  Json encoded = Json::object();
  for (const auto& [name, value] : contexts.object()) encoded[name] = encode_context(value);
  return encoded;
}

}  // namespace

bool may_request_id_token(const planner::PlannedJob& job) {
  return value_or_empty(job.permissions, "IdToken") == "write";
}

std::string orchestration_id(const planner::PlannedJob& job, const std::string& plan_id) {
  return fmt::format("{}.{}.{}", plan_id, job.id, job.job_name);
}

std::string server_url_for(const std::string& origin) {
  return JobUrls(origin).server;
}

std::string encode_job_message(const planner::PlannedJob& job, const JobGrant& grant) {
  const JobUrls urls(grant.origin);
  const TokenEncoder tokens(job.file_table);
  Json message{{"messageType", "RunnerJobRequest"},
               {"plan", {{"planId", grant.plan_id}, {"planType", "actions"}, {"version", 0}}},
               {"timeline", {{"id", grant.plan_id}, {"changeId", 0}, {"location", nullptr}}},
               {"jobId", grant.job_id},
               {"jobDisplayName", job.display_name},
               {"jobName", job.job_name},
               {"requestId", 0},
               {"lockedUntil", "0001-01-01T00:00:00"},
               {"billingOwnerId", billing_owner_id},
               {"fileTable", job.file_table},
               {"variables", encode_variables(job, grant, urls)},
               {"contextData", encode_contexts(job, grant, urls)},
               {"environmentVariables", tokens.list(job.env)},
               {"defaults", tokens.list(job.defaults)},
               {"jobContainer", tokens.optional(job.container)},
               {"jobServiceContainers", tokens.optional(job.services)},
               {"jobOutputs", tokens.optional(job.outputs)},
               {"snapshot", tokens.optional(job.snapshot)},
               {"steps", Json::array()}};
  if (grant.is_legacy) {
    message.update({{"messageType", "PipelineAgentJobRequest"}, {"requestId", grant.check_run_id}});
    message["plan"].update({{"version", 12}, {"scopeIdentifier", grant.plan_id}});
  }
  message["resources"]["endpoints"].push_back(encode_endpoint(job, grant, urls));
  for (const char* pattern : mask_patterns) message["mask"].push_back({{"type", "regex"}, {"value", pattern}});
  for (const Step& step : job.steps) message["steps"].push_back(encode_step(step, tokens));
  if (job.environment) {
    message["actionsEnvironment"] = {{"name", job.environment->name}, {"url", tokens.optional(job.environment->url)}};
  }
  return dump_json(message);
}

}  // namespace harrier::hub
