#include "protocol/job/launch_client.hpp"

#include "base/crypto/crypto.hpp"
#include "base/net/url.hpp"
#include "base/os/platform.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "protocol/job/plan_client.hpp"

namespace harrier::protocol {

using namespace std::chrono_literals;

constexpr RetryPolicy resolve_policy{.first_wait = 1s, .patience = 2min, .is_doubted = doubt_unauthorized};

namespace {

Task<> resolve_once(const ServiceClient* client, HttpRequest request, bool heeds_limit, Json* resolved) {
  const std::string attempt = "resolve the job's actions";
  const HttpResponse reply = co_await client->send(std::move(request), attempt);
  // The service itself is overloaded, and GitHub wants no retry. One that names a time asks for it.
  if (reply.status == 429 && heeds_limit && reply.header("Retry-After").empty()) {
    throw ServiceError(ServiceError::Kind::rejected,
                       fmt::format("{}; GitHub is at a limit of its own, so run the job again later",
                                   error_from_reply(reply, attempt).what()));
  }
  if (!reply.ok()) throw error_from_reply(reply, attempt);
  *resolved = try_parse_json(reply.body).value_or(Json());
  if (json_member(*resolved, "actions").is_null()) throw unusable_reply(attempt);
}

}  // namespace

std::string basic_credential(std::string_view token) {
  return base64_encode(fmt::format("x-access-token:{}", token));
}

Task<Json> LaunchClient::ask_launch(std::vector<workflow::ActionReference> references) const {
  const std::string endpoint = job_->variable("system.github.launch_endpoint");
  if (endpoint.empty()) throw Error("the job names no service that resolves actions");
  Json body = {{"actions", Json::array()}};
  for (const workflow::ActionReference& reference : references) {
    Json action = {{"action", reference.name}, {"version", reference.ref}};
    if (!reference.path.empty()) action["path"] = reference.path;
    body["actions"].push_back(std::move(action));
  }
  if (!job_->action_pins.empty()) body["actions_dependencies"] = job_->action_pins;
  const JobTicket& ticket = job_->ticket;
  HttpRequest request = json_request(
      "POST",
      resolve_url(endpoint,
                  fmt::format("/actions/build/{}/jobs/{}/runnerresolve/actions", ticket.plan_id, ticket.job_id)),
      body);
  request.headers.emplace_back("X-Actions-Session", make_uuid());
  const ServiceClient client(connection_, fixed_credential("Bearer " + ticket.token));
  const bool heeds_limit = job_->flag("actions_display_helpful_actions_download_errors");
  Json reply;
  Task<> asking = retry(resolve_policy, [&] { return resolve_once(&client, request, heeds_limit, &reply); });
  co_await std::move(asking);
  co_return reply;
}

Task<Json> LaunchClient::ask_plan(std::vector<workflow::ActionReference> references) const {
  Json actions = Json::array();
  for (const workflow::ActionReference& reference : references) {
    actions.push_back({{"nameWithOwner", reference.name}, {"ref", reference.ref}});
    if (!reference.path.empty()) actions.back()["path"] = reference.path;
  }
  PlanClient plan(connection_, job_->ticket);
  Json reply = co_await plan.resolve_actions(std::move(actions), resolve_policy);
  co_return reply;
}

Task<std::vector<ResolvedAction>> LaunchClient::resolve(std::vector<workflow::ActionReference> references) const {
  const bool is_legacy = job_->ticket.is_legacy;
  Task<Json> asking = is_legacy ? ask_plan(references) : ask_launch(references);
  const Json reply = co_await std::move(asking);
  std::vector<ResolvedAction> resolved;
  for (const workflow::ActionReference& reference : references) {
    const Json& info = json_member(json_member(reply, "actions"), reference.name + '@' + reference.ref);
    if (!info.is_object()) throw Error("the server did not resolve the action {}@{}", reference.name, reference.ref);
    std::string token = json_string(json_member(info, "authentication"), "token");
    resolved.push_back(
        {.name = reference.name,
         .ref = reference.ref,
         .resolved_name = json_string(info, is_legacy ? "resolvedNameWithOwner" : "resolved_name", reference.name),
         .commit = json_string(info, is_legacy ? "resolvedSha" : "resolved_sha"),
         .archive_url = platform().archive_suffix == ".zip" ? json_string(info, is_legacy ? "zipballUrl" : "zip_url")
                                                            : json_string(info, is_legacy ? "tarballUrl" : "tar_url"),
         .token = token.empty() ? job_->variable("system.github.token") : std::move(token)});
  }
  co_return resolved;
}

Task<> LaunchClient::download(ResolvedAction action, std::function<void(std::string_view)> on_bytes) const {
  const Url url = Url::parse(action.archive_url).value_or(Url());
  const bool bearer = job_->flag("actions_use_bearer_token_for_codeload") &&
                      (url.host.starts_with("codeload.") || istarts_with(url.path, "/_codeload/"));
  const std::string authorization = bearer ? "Bearer " + action.token : "Basic " + basic_credential(action.token);
  const ServiceClient client(connection_, action.token.empty() ? nullptr : fixed_credential(authorization));
  const std::string attempt = fmt::format("download the action {}@{}", action.name, action.ref);
  auto unless_a_page = [&, is_first = true](std::string_view bytes) mutable {
    if (std::exchange(is_first, false) && trim(bytes).starts_with('<')) throw unusable_reply(attempt);
    on_bytes(bytes);
  };
  HttpRequest request{.url = action.archive_url,
                      .timeout = 20min,
                      .stall_timeout = 60s,
                      .follow_redirects = true,
                      .on_body = std::move(unless_a_page)};
  co_await client.call(std::move(request), attempt);
}

}  // namespace harrier::protocol
