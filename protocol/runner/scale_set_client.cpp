#include "protocol/runner/scale_set_client.hpp"

#include "base/crypto/jwt.hpp"
#include "base/net/url.hpp"
#include "base/os/host.hpp"
#include "base/text/encoding.hpp"

namespace harrier::protocol {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view api_version = "6.0-preview";
constexpr std::string_view agents_path = "_apis/distributedtask/pools/0/agents";

std::string set_path(std::int64_t set, std::string_view rest = {}) {
  return fmt::format("_apis/runtime/runnerscalesets{}{}", set == 0 ? "" : fmt::format("/{}", set), rest);
}

int assigned_jobs_in(const Json& reply) {
  const std::int64_t count = json_integer(json_object(reply, "statistics"), "totalAssignedJobs");
  return static_cast<int>(std::clamp<std::int64_t>(count, 0, 1'000'000));
}

}  // namespace

class ScaleSetClient::TenantCredential final : public Credential {
 public:
  TenantCredential(Connection connection, GitHubUrl url, AdminToken token)
      : connection_(std::move(connection)), url_(std::move(url)), token_(std::move(token)) {}

  Task<std::string> authorization() override {
    const Mutex::Turn turn = co_await renewing_.lock();
    if (tenant_.token.empty() || SteadyClock::now() >= renew_at_) {
      tenant_ = co_await request_tenant(connection_, url_, token_);
      const std::int64_t expiry = json_integer(decode_jwt(tenant_.token).value_or(Jwt()).claims, "exp");
      // Bounded, so that a wrong clock neither keeps a dead token nor spends the rate limit.
      renew_at_ =
          SteadyClock::now() + std::chrono::seconds(std::clamp<std::int64_t>(expiry - unix_seconds(), 120, 3600) - 60);
    }
    co_return "Bearer " + tenant_.token;
  }

  bool discard() override { return !std::exchange(tenant_.token, "").empty(); }
  const std::string& tenant_url() const { return tenant_.url; }

 private:
  Connection connection_;
  GitHubUrl url_;
  AdminToken token_;
  Mutex renewing_;
  Tenant tenant_;
  SteadyClock::time_point renew_at_;
};

ScaleSetClient::ScaleSetClient(const Connection& connection, GitHubUrl url, AdminToken token)
    : url_(url.text),
      credential_(std::make_shared<TenantCredential>(connection, std::move(url), std::move(token))),
      client_(connection, credential_) {}

Task<HttpRequest> ScaleSetClient::request(std::string method, std::string path, Json body) const {
  co_await credential_->authorization();
  const std::string url =
      with_query(join_url(credential_->tenant_url(), path), {{"api-version", std::string(api_version)}});
  HttpRequest outgoing = json_request(std::move(method), url, body);
  // As GitHub's own client does.
  if (body.is_null()) outgoing.headers.emplace_back("Content-Type", "application/json");
  co_return outgoing;
}

Task<Json> ScaleSetClient::call(std::string method, std::string path, Json body, std::string attempt,
                                std::string required) const {
  HttpRequest outgoing = co_await request(std::move(method), std::move(path), std::move(body));
  Task<Json> calling = client_.call_json(std::move(outgoing), std::move(attempt), {}, std::move(required));
  Json reply = co_await std::move(calling);
  co_return reply;
}

Task<> ScaleSetClient::remove(std::string path, std::string attempt) const {
  Task<HttpRequest> making = request("DELETE", std::move(path), {});
  HttpRequest outgoing = co_await std::move(making);
  try {
    co_await client_.call(std::move(outgoing), std::move(attempt));
  } catch (const ServiceError& error) {
    if (error.kind != ServiceError::Kind::not_found && error.kind != ServiceError::Kind::runner_gone) throw;
  }
}

Task<std::int64_t> ScaleSetClient::ensure_set(ScaleSetSpec spec) const {
  // A repository has no groups to look up, and its one group has this id.
  std::int64_t group = 1;
  if (!spec.group.empty() && !iequals(spec.group, "default")) {
    Task<Json> asking = call("GET", "_apis/runtime/runnergroups/?groupName=" + percent_encode(spec.group), {},
                             "look up the runner group", "value");
    const Json groups = co_await std::move(asking);
    if (json_array(groups, "value").empty())
      throw ServiceError(ServiceError::Kind::rejected,
                         "there is no runner group '" + spec.group + "'; create it, or change runner_group");
    group = json_integer(json_array(groups, "value")[0], "id");
  }
  Task<Json> finding =
      call("GET", set_path(0, fmt::format("?runnerGroupId={}&name={}", group, percent_encode(spec.name))), {},
           "look up the scale set " + spec.name, "value");
  const Json found = co_await std::move(finding);
  const std::int64_t id = json_array(found, "value").empty() ? 0 : json_integer(json_array(found, "value")[0], "id");
  Json set{{"name", spec.name}, {"runnerGroupId", group}, {"RunnerSetting", {{"disableUpdate", true}}}};
  spec.labels.insert(spec.labels.begin(), spec.name);
  IgnoreCaseMap<bool> seen;
  for (const std::string& label : spec.labels) {
    if (seen.emplace(label, true).second) set["labels"].push_back({{"type", "System"}, {"name", label}});
  }
  Task<Json> storing =
      call(id == 0 ? "POST" : "PATCH", set_path(id), std::move(set), "set up the scale set " + spec.name, "id");
  const Json stored = co_await std::move(storing);
  co_return json_integer(stored, "id");
}

Task<> ScaleSetClient::remove_set(std::int64_t set) const {
  return remove(set_path(set), "remove a scale set");
}

Task<> ScaleSetClient::close_session(std::int64_t set, std::string session) const {
  return remove(set_path(set, "/sessions/" + percent_encode(session)), "close the scale set's session");
}

Task<JitRunner> ScaleSetClient::create_runner(std::int64_t set, std::string name) const {
  Task<Json> creating = call("POST", set_path(set, "/generatejitconfig"), {{"name", name}, {"workFolder", "_work"}},
                             "create the runner " + name, "encodedJITConfig");
  const Json reply = co_await std::move(creating);
  JitRunner runner{json_integer(json_object(reply, "runner"), "id"), json_string(reply, "encodedJITConfig")};
  if (runner.id == 0 || !base64_decode(runner.config)) throw unusable_reply("create the runner " + name);
  co_return runner;
}

Task<bool> ScaleSetClient::remove_runner(std::int64_t id, std::string name) const {
  if (id == 0) {
    Task<Json> finding =
        call("GET", fmt::format("{}?agentName={}", agents_path, percent_encode(name)), {}, "look up " + name, "value");
    const Json found = co_await std::move(finding);
    if (json_array(found, "value").empty()) co_return true;
    id = json_integer(json_array(found, "value")[0], "id");
  }
  try {
    Task<> removing = remove(fmt::format("{}/{}", agents_path, id), "remove " + name);
    co_await std::move(removing);
  } catch (const ServiceError& error) {
    if (error.kind != ServiceError::Kind::conflict) throw;
    co_return false;
  }
  co_return true;
}

Task<Json> ScaleSetSession::renew(std::string method, Json body) {
  Task<Json> asking = admin_.call(std::move(method), set_path(set_, id_.empty() ? "/sessions" : "/sessions/" + id_),
                                  std::move(body), "open the scale set's session", "messageQueueAccessToken");
  Json reply = co_await std::move(asking);
  id_ = json_string(reply, "sessionId");
  queue_url_ = json_string(reply, "messageQueueUrl");
  queue_token_ = json_string(reply, "messageQueueAccessToken");
  co_return reply;
}

Task<Demand> ScaleSetSession::open() {
  Task<Json> opening = renew("POST", {{"ownerName", host_name()}});
  const Json reply = co_await std::move(opening);
  Demand demand{.assigned_jobs = assigned_jobs_in(reply)};
  co_return demand;
}

Task<HttpResponse> ScaleSetSession::call_queue(HttpRequest request, std::string attempt) {
  for (bool is_fresh = false;; is_fresh = true) {
    const ServiceClient queue(admin_.client_.connection(), fixed_credential("Bearer " + queue_token_));
    HttpResponse reply = co_await queue.send(request, attempt);
    if (reply.ok()) co_return reply;
    if (reply.status != 401 || is_fresh) throw error_from_reply(reply, attempt);
    Task<Json> refreshing = renew("PATCH", {});
    co_await std::move(refreshing);
  }
}

Task<std::optional<Demand>> ScaleSetSession::poll(int capacity) {
  const std::string attempt = "ask for the scale set's jobs";
  HttpRequest request{.url = queue_url_,
                      .headers = {{"Accept", fmt::format("application/json; api-version={}", api_version)},
                                  {"X-ScaleSetMaxCapacity", std::to_string(capacity)}}};
  if (last_message_ > 0) request.url = with_query(queue_url_, {{"lastMessageId", std::to_string(last_message_)}});
  const HttpResponse reply = co_await call_queue(std::move(request), attempt);
  if (reply.status == 202) co_return std::nullopt;
  const Json message = try_parse_json(reply.body).value_or(Json());
  if (json_integer(message, "messageId", -1) < 0) throw unusable_reply(attempt);
  last_message_ = json_integer(message, "messageId");
  is_settled_ = false;
  if (!json_member(message, "statistics").is_object()) co_return std::nullopt;
  Demand demand{.assigned_jobs = assigned_jobs_in(message)};
  const Json events = try_parse_json(json_string(message, "body")).value_or(Json::array());
  for (const Json& event : events) {
    const std::string type = json_string(event, "messageType");
    if (type == "JobAvailable") available_.push_back(json_integer(event, "runnerRequestId"));
    if (type == "JobStarted") demand.started.push_back(json_integer(event, "runnerId"));
    if (type == "JobCompleted") demand.completed.push_back(json_integer(event, "runnerId"));
  }
  co_return demand;
}

Task<> ScaleSetSession::settle() {
  if (!available_.empty()) {
    Task<HttpRequest> making = admin_.request("POST", set_path(set_, "/acquirejobs"), available_);
    HttpRequest acquiring = co_await std::move(making);
    co_await call_queue(std::move(acquiring), "acquire jobs");
    available_.clear();
  }
  if (std::exchange(is_settled_, true)) co_return;
  const std::size_t query = std::min(queue_url_.find('?'), queue_url_.size());
  HttpRequest deleting{.method = "DELETE",
                       .url = std::string(queue_url_).insert(query, fmt::format("/{}", last_message_))};
  co_await call_queue(std::move(deleting), "delete a message of the scale set");
}

}  // namespace harrier::protocol
