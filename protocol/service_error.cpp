#include "protocol/service_error.hpp"

#include "base/text/json.hpp"
#include "base/text/unicode.hpp"

namespace harrier::protocol {
namespace {

using Kind = ServiceError::Kind;

constexpr std::size_t longest_quote = 500;
constexpr std::int64_t longest_retry_after_seconds = 3600;

std::string server_words(const Json& body) {
  for (const char* name : {"errorMessage", "error_description", "message", "msg", "error"}) {
    if (std::string words = json_string(body, name); !words.empty()) return words;
  }
  std::vector<std::string> messages;
  for (const Json& entry : json_object(body, "errors")) messages.push_back(json_string(entry, "message"));
  return join(messages, "; ");
}

Kind kind_of_status(std::int64_t status) {
  if (status == 401 || status == 403) return Kind::unauthorized;
  if (status == 404) return Kind::not_found;
  if (status == 409) return Kind::conflict;
  return status / 100 == 4 && status != 407 && status != 408 && status != 429 ? Kind::rejected : Kind::transient;
}

std::optional<Kind> kind_named_in(const Json& body) {
  const std::string source = json_string(body, "source");
  if (source == "actions-run-service") return kind_of_status(json_integer(body, "statusCode"));
  if (source == "actions-broker-listener") {
    const std::string name = json_string(body, "errorKind");
    if (name == "RunnerSessionInvalid") return Kind::session_expired;
    if (name == "RunnerNotFound" || name == "HostedRunnerDeprovisioned") return Kind::runner_gone;
    if (name == "RunnerVersionTooOld") return Kind::version_refused;
    if (name == "AcknowledgeJobNotFound") return Kind::not_found;
  }
  const std::string type = json_string(body, "typeKey") + json_string(body, "typeName");
  if (contains(type, "TaskAgentSessionConflictException")) return Kind::conflict;
  if (contains(type, "AgentExistsException") || contains(type, "JobStillRunningException")) return Kind::conflict;
  for (const char* gone : {"TaskAgentJobNotFoundException", "TaskAgentJobTokenExpiredException",
                           "TaskOrchestrationPlanNotFoundException", "TaskOrchestrationPlanTerminatedException"}) {
    if (contains(type, gone)) return Kind::not_found;
  }
  if (contains(type, "UnresolvableActionDownloadInfoException")) return Kind::rejected;
  if (contains(type, "TaskAgentSessionExpiredException")) return Kind::session_expired;
  if (contains(type, "AgentNotFoundException")) return Kind::runner_gone;
  if (contains(type, "AccessDeniedException")) {
    return json_integer(body, "errorCode") == 1 ? Kind::version_refused : Kind::unauthorized;
  }
  // The clock comes first, unlike in the official runner: a wrong one must never look like a deleted registration.
  if (contains(json_string(body, "error_description"), "Current server time is")) return Kind::wrong_clock;
  if (iequals(json_string(body, "error"), "invalid_client")) return Kind::runner_gone;
  if (iequals(json_string(body, "error"), "server_error")) return Kind::transient;
  return std::nullopt;
}

std::int64_t seconds_to_wait(const HttpResponse& reply) {
  if (const auto seconds = parse_integer(reply.header("Retry-After"))) return *seconds;
  if (reply.header("x-ratelimit-remaining") != "0") return 0;
  return std::max<std::int64_t>(
      1, std::max<std::int64_t>(0, parse_integer(reply.header("x-ratelimit-reset")).value_or(0)) - unix_seconds());
}

}  // namespace

ServiceError error_from_reply(const HttpResponse& reply, std::string_view attempt) {
  const Json body = try_parse_json(reply.body).value_or(Json());
  const std::int64_t wait = std::clamp<std::int64_t>(seconds_to_wait(reply), 0, longest_retry_after_seconds);
  // The REST API says 403 for a rate limit.
  const Kind by_status = reply.status == 403 && wait > 0 ? Kind::transient : kind_of_status(reply.status);
  const Kind kind = kind_named_in(body).value_or(by_status);
  std::string text = fmt::format("cannot {}: HTTP {}", attempt, reply.status);
  if (const std::string words = server_words(body); !words.empty()) {
    text += fmt::format(", \"{}\"", utf16_prefix(words, longest_quote));
  }
  if (const std::string id = reply.header("x-github-request-id"); !id.empty()) text += " (request " + id + ")";
  if (kind == Kind::wrong_clock) {
    text += fmt::format("; this host's clock reads {}: set it right, for instance with `timedatectl set-ntp true`",
                        format_time(WallClock::now(), 0));
  }
  ServiceError error(kind, text, std::chrono::seconds(wait));
  error.is_too_large = reply.status == 413;
  return error;
}

ServiceError error_from_run_service(const HttpResponse& reply, std::string_view attempt) {
  ServiceError error = error_from_reply(reply, attempt);
  const bool from_service = json_string(try_parse_json(reply.body).value_or(Json()), "source") == "actions-run-service";
  if (!from_service && reply.status != 401 && !error.is_too_large) error.kind = Kind::transient;
  return error;
}

ServiceError unusable_reply(std::string_view attempt) {
  return {Kind::transient,
          fmt::format("cannot {}: the reply is not what GitHub sends; check the URL and any proxy", attempt)};
}

}  // namespace harrier::protocol
