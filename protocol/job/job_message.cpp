#include "protocol/job/job_message.hpp"

#include "base/crypto/crypto.hpp"
#include "base/text/json.hpp"

namespace harrier::protocol {
namespace {

using workflow::ActionReference;
using workflow::Step;
using workflow::Token;
using workflow::Value;

/// An enum comes as its name or as its number.
bool is_enum(const Json& object, std::string_view member, std::string_view name, int number) {
  return iequals(json_string(object, member), name) || json_integer(object, member, -1) == number;
}

Value primitive(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number()) return value.get<double>();
  return {};
}

Value read_context(const Json& data) {
  if (!data.is_object()) return primitive(data);
  const std::int64_t type = json_integer(data, "t");
  switch (type) {
    case 0: return json_string(data, "s");
    case 3: return json_bool(data, "b");
    case 4: return primitive(json_member(data, "n")).to_number();
    case 1: {
      workflow::Array items;
      for (const Json& item : json_array(data, "a")) items.push_back(read_context(item));
      return items;
    }
    case 2:
    case 5: {
      workflow::Object members(type == 5 ? workflow::Object::Keys::case_sensitive
                                         : workflow::Object::Keys::ignore_case);
      for (const Json& pair : json_array(data, "d")) {
        members.set(json_string(pair, "k"), read_context(json_member(pair, "v")));
      }
      return members;
    }
    default: throw Error("the job message has context data of the unknown type {}", type);
  }
}

const Json& job_endpoint(const Json& message) {
  for (const Json& endpoint : json_array(json_member(message, "resources"), "endpoints")) {
    if (iequals(json_string(endpoint, "name"), "SystemVssConnection")) return endpoint;
  }
  throw Error("the job message has no SystemVssConnection endpoint");
}

ActionReference read_reference(const Json& reference) {
  if (is_enum(reference, "type", "script", 3)) return {};
  if (is_enum(reference, "type", "containerRegistry", 2)) {
    return {.kind = ActionReference::Kind::docker, .image = json_string(reference, "image")};
  }
  if (!is_enum(reference, "type", "repository", 1)) {
    throw Error("the job message has a step of the unknown kind '{}'", json_string(reference, "type"));
  }
  const std::string host = json_string(reference, "repositoryType");
  return {.kind = iequals(host, "self")             ? ActionReference::Kind::local
                  : iequals(host, "selfRepository") ? ActionReference::Kind::self
                                                    : ActionReference::Kind::repository,
          .name = json_string(reference, "name"),
          .ref = json_string(reference, "ref"),
          .path = json_string(reference, "path")};
}

Step::Kind read_control_type(const std::string& type) {
  if (type == "wait") return Step::Kind::wait;
  if (type == "wait-all") return Step::Kind::wait_all;
  if (type == "cancel") return Step::Kind::cancel;
  throw Error("the job message has the unknown background step control '{}'", type);
}

class TokenReader {
 public:
  explicit TokenReader(const Json& message) {
    for (std::string& file : json_strings(message, "fileTable")) {
      files_.push_back(std::make_shared<const std::string>(std::move(file)));
    }
  }

  Token member(const Json& object, std::string_view name) const { return read(json_member(object, name)); }

  std::vector<Token> list(const Json& object, std::string_view name) const {
    std::vector<Token> tokens;
    for (const Json& token : json_array(object, name)) tokens.push_back(read(token));
    return tokens;
  }

 private:
  Token read(const Json& token) const {
    if (!token.is_object()) return Token::literal(primitive(token));
    const std::int64_t file = json_integer(token, "file");
    const workflow::Position position{file >= 1 && file <= std::ssize(files_) ? files_[file - 1] : nullptr,
                                      static_cast<int>(json_integer(token, "line")),
                                      static_cast<int>(json_integer(token, "col"))};
    const std::int64_t type = json_integer(token, "type");
    switch (static_cast<Token::Kind>(type)) {
      case Token::Kind::string: return Token::literal(json_string(token, "lit"), position);
      case Token::Kind::boolean: return Token::literal(json_bool(token, "bool"), position);
      case Token::Kind::number: return Token::literal(primitive(json_member(token, "num")).to_number(), position);
      case Token::Kind::null: return Token::literal({}, position);
      case Token::Kind::expression: return Token::expression(json_string(token, "expr"), position);
      case Token::Kind::insert: return Token::insert(position);
      case Token::Kind::sequence: return Token::sequence(list(token, "seq"), position);
      case Token::Kind::mapping: {
        Token::Entries entries;
        for (const Json& pair : json_array(token, "map"))
          entries.emplace_back(member(pair, "Key"), member(pair, "Value"));
        return Token::mapping(std::move(entries), position);
      }
    }
    throw Error("the job message has a token of the unknown type {}", type);
  }

  std::vector<std::shared_ptr<const std::string>> files_;
};

Step read_step(const Json& wire, const TokenReader& tokens) {
  Step step{.id = json_string(wire, "id", make_uuid()),
            .context_name = json_string(wire, "contextName", json_string(wire, "name")),
            .display_name = tokens.member(wire, "displayNameToken"),
            .parallel_group = json_string(wire, "parallelGroupId")};
  if (const std::string name = json_string(wire, "displayName"); !name.empty())
    step.display_name = Token::literal(name);
  if (is_enum(wire, "type", "backgroundStepControl", 5)) {
    step.kind = read_control_type(json_string(wire, "controlType"));
    step.targets = json_strings(wire, "stepIds");
    step.condition = "always()";
    return step;
  }
  if (std::string condition = json_string(wire, "condition"); !trim(condition).empty())
    step.condition = std::move(condition);
  step.continue_on_error = tokens.member(wire, "continueOnError");
  step.timeout_minutes = tokens.member(wire, "timeoutInMinutes");
  step.env = tokens.member(wire, "environment");
  step.inputs = tokens.member(wire, "inputs");
  step.reference = read_reference(json_member(wire, "reference"));
  step.background = json_bool(wire, "background");
  return step;
}

}  // namespace

JobTicket read_job_ticket(const Json& job_message) {
  const Json& endpoint = job_endpoint(job_message);
  JobTicket ticket{
      .plan_id = json_string(json_member(job_message, "plan"), "planId"),
      .job_id = json_string(job_message, "jobId"),
      .billing_owner_id = json_string(job_message, "billingOwnerId"),
      .run_service_url = json_string(endpoint, "url"),
      .results_url =
          json_string(json_member(json_member(job_message, "variables"), "system.github.results_endpoint"), "value"),
      .token = json_string(json_member(json_member(endpoint, "authorization"), "parameters"), "AccessToken"),
      .display_name = json_string(job_message, "jobDisplayName")};
  const auto text = [&contexts = json_member(job_message, "contextData")](const char* context, std::string_view key) {
    for (const Json& pair : json_array(json_member(contexts, context), "d")) {
      if (json_string(pair, "k") == key) return read_context(json_member(pair, "v")).to_string();
    }
    return std::string();
  };
  ticket.repository = text("github", "repository");
  ticket.workflow = text("github", "workflow");
  ticket.ref = text("github", "ref");
  ticket.actor = text("github", "actor");
  if (const std::string run = text("github", "run_id"); !run.empty()) {
    const std::string check = text("job", "check_run_id");
    ticket.link = fmt::format("{}/{}/actions/runs/{}{}", text("github", "server_url"), ticket.repository, run,
                              check.empty() ? "" : "/job/" + check);
  }
  ticket.is_legacy = !iequals(json_string(job_message, "messageType"), "RunnerJobRequest");
  if (const Json& plan = json_member(job_message, "plan"); ticket.is_legacy) {
    ticket.legacy = {.scope = json_string(plan, "scopeIdentifier", "00000000-0000-0000-0000-000000000000"),
                     .plan_type = json_string(plan, "planType"),
                     .version = json_integer(plan, "version"),
                     .timeline_id = json_string(json_member(job_message, "timeline"), "id"),
                     .request_id = json_integer(job_message, "requestId"),
                     .job_name = json_string(job_message, "jobName"),
                     .environment = json_string(json_member(job_message, "actionsEnvironment"), "name")};
    const Json& redirects = json_member(json_member(job_message, "variables"), "Actions.EnableHttpRedirects");
    ticket.legacy.follows_redirects = iequals(json_string(redirects, "value"), "true");
  }
  if (ticket.job_id.empty() || ticket.token.empty()) throw Error("the job message has no job id or no token");
  return ticket;
}

std::string JobMessage::variable(std::string_view name) const {
  const auto found = variables.find(name);
  return found == variables.end() ? std::string() : found->second.value;
}

JobMessage read_job_message(const Json& message) {
  const TokenReader tokens(message);
  const Json& environment = json_member(message, "actionsEnvironment");
  JobMessage job{.ticket = read_job_ticket(message),
                 .env = tokens.list(message, "environmentVariables"),
                 .defaults = tokens.list(message, "defaults"),
                 .container = tokens.member(message, "jobContainer"),
                 .services = tokens.member(message, "jobServiceContainers"),
                 .outputs = tokens.member(message, "jobOutputs"),
                 .environment_name = json_string(environment, "name"),
                 .environment_url = tokens.member(environment, "url"),
                 .workspace_clean = json_string(json_member(message, "workspace"), "clean"),
                 .action_pins = json_strings(message, "dependencies"),
                 .wants_debugger = json_bool(message, "enableDebugger")};
  for (const auto& entry : json_string_map(job_endpoint(message), "data")) job.endpoint_data.insert(entry);
  for (const Json& endpoint : json_array(json_member(message, "resources"), "endpoints")) {
    for (const auto& [name, secret] : json_string_map(json_member(endpoint, "authorization"), "parameters")) {
      job.endpoint_secrets.push_back(secret);
    }
  }
  for (const auto& [name, variable] : json_object(message, "variables").items()) {
    job.variables[name] = {json_string(variable, "value"), json_bool(variable, "isSecret")};
  }
  for (const Json& hint : json_array(message, "mask")) {
    if (is_enum(hint, "type", "regex", 2)) job.mask_patterns.push_back(json_string(hint, "value"));
  }
  for (const auto& [name, data] : json_object(message, "contextData").items()) job.contexts[name] = read_context(data);
  for (const Json& step : json_array(message, "steps")) job.steps.push_back(read_step(step, tokens));
  return job;
}

}  // namespace harrier::protocol
