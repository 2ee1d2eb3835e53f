#include "protocol/runner/session.hpp"

#include "base/crypto/jwt.hpp"
#include "base/log.hpp"
#include "base/os/host.hpp"
#include "base/os/platform.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "protocol/pipelines_client.hpp"
#include "protocol/runner/runner_credential.hpp"

namespace harrier::protocol {
namespace {

using namespace std::chrono_literals;

// An offer that is given up goes back to the queue only after minutes.
constexpr RetryPolicy acquire_policy{.first_wait = 500ms, .longest_wait = 10s, .patience = 60s};
constexpr std::string_view poll_attempt = "ask for jobs";

struct Envelope {
  std::string id;
  std::string type;
  std::string body;
  std::string iv;
};

std::optional<Envelope> read_envelope(const HttpResponse& reply) {
  if (trim(strip_bom(reply.body)).empty()) return std::nullopt;
  const std::optional<Json> message = try_parse_json(reply.body);
  if (!message) throw unusable_reply(poll_attempt);
  Envelope envelope{json_string(*message, "messageId"), json_string(*message, "messageType"),
                    json_string(*message, "body"), json_string(*message, "iv")};
  if (envelope.type.empty()) return std::nullopt;
  return envelope;
}

/// What both kinds of session do at the broker and the run service.
class SessionBase : public Session {
 public:
  SessionBase(const Connection& connection, const Registration& registration)
      : registration_(registration),
        broker_url_(registration.broker_url),
        credential_(std::make_shared<RunnerCredential>(connection, registration, RunnerCredential::Audience::broker)),
        pipelines_credential_(
            std::make_shared<RunnerCredential>(connection, registration, RunnerCredential::Audience::pipelines)),
        broker_(connection, credential_),
        pipelines_(connection, pipelines_credential_, registration.pipelines_url) {}

  void resume(SessionHandle handle) override { handle_ = std::move(handle); }
  bool fall_back() override { return credential_->defer_migration(); }

  Task<> acknowledge(std::string request_id) override {
    if (broker_url_.empty()) co_return;
    HttpRequest request =
        request_to(broker_url_, "POST", "acknowledge", status_query(false), {{"runnerRequestId", request_id}});
    request.timeout = 5s;
    HttpResponse reply;
    try {
      reply = co_await broker_.send(std::move(request), "acknowledge a job");
    } catch (const ServiceError& error) {
      log_debug("{}: {}", registration_.name, error.what());
    }
    const std::string refusal = json_string(try_parse_json(reply.body).value_or(Json()), "errorKind");
    if (registration_.ephemeral && refusal == "AcknowledgeJobNotFound")
      throw ServiceError(ServiceError::Kind::runner_gone, "the one job of this ephemeral runner is gone");
  }

  Task<std::string> acquire(JobOffer offer) override {
    if (!offer.message.empty()) co_return offer.message;
    if (offer.should_acknowledge) co_await acknowledge(offer.request_id);
    std::string message;
    Task<> acquiring = retry(acquire_policy, [&] { return fetch_job(&offer, &message); });
    co_await std::move(acquiring);
    co_return message;
  }

  Task<Duration> renew_request(JobTicket ticket) override {
    const std::string attempt = "renew the job's lock";
    co_await pipelines_.locate();
    HttpRequest request = job_request(ticket, Json::object());
    const HttpResponse reply = co_await pipelines_.send(std::move(request), attempt);
    const Json body = try_parse_json(reply.body).value_or(Json());
    // Only the service itself may say that the job is gone; a bare 404 can be any proxy's.
    if (reply.status == 404 && json_string(body, "typeName").empty()) throw unusable_reply(attempt);
    if (!reply.ok()) throw error_from_reply(reply, attempt);
    if (!body.is_object()) throw unusable_reply(attempt);
    const WallTime until = parse_time(json_string(body, "lockedUntil")).value_or(WallClock::now());
    co_return std::chrono::duration_cast<Duration>(until - WallClock::now());
  }

  Task<> finish_request(JobTicket ticket, std::string conclusion) override {
    co_await pipelines_.locate(acquire_policy);
    HttpRequest request = job_request(ticket, {{"finishTime", format_time(WallClock::now())}, {"result", conclusion}});
    co_await pipelines_.call(std::move(request), "report the job's result", acquire_policy);
  }

 protected:
  HttpRequest request_to(const std::string& base, std::string method, std::string_view path, const QueryPairs& query,
                         const Json& body) const {
    HttpRequest request = json_request(std::move(method), with_query(resolve_url(base, path), query), body);
    request.headers.emplace_back("X-Actions-Session", correlation_id_);
    return request;
  }

  Json session_body() const {
    return {{"sessionId", "00000000-0000-0000-0000-000000000000"},
            {"ownerName", fmt::format("{} (PID: {})", host_name(), process_id())},
            {"agent",
             {{"id", registration_.id},
              {"name", registration_.name},
              {"version", broker_.connection().runner_version()},
              {"osDescription", os_description()},
              {"ephemeral", nullptr},
              {"status", 0},
              {"provisioningState", nullptr}}},
            {"useFipsEncryption", false}};
  }

  QueryPairs status_query(bool busy) const {
    QueryPairs query{{"sessionId", handle_.id},
                     {"status", busy ? "Busy" : "Online"},
                     {"runnerVersion", broker_.connection().runner_version()},
                     {"os", std::string(platform().name)}};
    // GitHub has no name for riscv64, and is known to serve a runner that states no architecture.
    if (architecture() != "RISCV64") query.emplace_back("architecture", architecture());
    return query;
  }

  QueryPairs poll_query(bool busy) const {
    QueryPairs query = status_query(busy);
    query.emplace_back("disableUpdate", "true");
    return query;
  }

  Task<std::optional<Envelope>> poll_broker(bool busy) {
    HttpRequest request = request_to(broker_url_, "GET", "message", poll_query(busy), {});
    const HttpResponse reply = co_await broker_.call(std::move(request), std::string(poll_attempt));
    co_return read_envelope(reply);
  }

  std::optional<Message> open_envelope(const std::optional<Envelope>& envelope) {
    if (!envelope) return std::nullopt;
    if (iequals(envelope->type, "ForceTokenRefresh")) {
      credential_->discard();
      pipelines_credential_->discard();
    }
    return parse_message(envelope->type, envelope->body);
  }

  Registration registration_;
  std::string broker_url_;
  std::shared_ptr<RunnerCredential> credential_;
  std::shared_ptr<RunnerCredential> pipelines_credential_;
  ServiceClient broker_;
  PipelinesClient pipelines_;
  SessionHandle handle_;

 private:
  HttpRequest job_request(const JobTicket& ticket, Json body) const {
    body["requestId"] = ticket.legacy.request_id;
    HttpRequest request = pipelines_.request(
        "PATCH", job_requests_resource,
        {{"poolId", std::to_string(registration_.group_id)}, {"requestId", std::to_string(ticket.legacy.request_id)}},
        {{"lockToken", "00000000-0000-0000-0000-000000000000"}}, body);
    const Json claims = decode_jwt(ticket.token).value_or(Jwt()).claims;
    if (const std::string id = json_string(claims, "orch_id", json_string(claims, "orchid")); !id.empty())
      request.headers.emplace_back("X-VSS-OrchestrationId", percent_encode(id));
    return request;
  }

  Task<> fetch_job(const JobOffer* offer, std::string* message) {
    HttpResponse reply;
    if (offer->run_service_url.empty()) {
      co_await pipelines_.locate();
      HttpRequest request = pipelines_.request("GET", job_message_resource, {{"messageId", offer->request_id}}, {}, {});
      reply = co_await pipelines_.call(std::move(request), "take the job");
    } else {
      Json body = {{"jobMessageId", offer->request_id}, {"runnerOS", platform().name}};
      if (!offer->billing_owner_id.empty()) body["billingOwnerId"] = offer->billing_owner_id;
      HttpRequest request = request_to(offer->run_service_url, "POST", "acquirejob", {}, body);
      reply = co_await broker_.send(std::move(request), "take the job");
      if (!reply.ok()) throw error_from_run_service(reply, "take the job");
    }
    if (!trim(strip_bom(reply.body)).starts_with('{')) throw unusable_reply("take the job");
    *message = std::move(reply.body);
  }

  std::string correlation_id_ = make_uuid();
};

class BrokerSession final : public SessionBase {
 public:
  using SessionBase::SessionBase;

  Task<SessionHandle> open() override {
    Json body = session_body();
    body["brokerSession"] = true;
    HttpRequest request = request_to(broker_url_, "POST", "session", {}, body);
    Task<Json> opening = broker_.call_json(std::move(request), "open a session", {}, "sessionId");
    const Json reply = co_await std::move(opening);
    handle_ = {.id = json_string(reply, "sessionId")};
    co_return handle_;
  }

  Task<std::optional<Message>> poll(bool busy) override {
    const std::optional<Envelope> envelope = co_await poll_broker(busy);
    co_return open_envelope(envelope);
  }

  Task<> close() override {
    HttpRequest request = request_to(broker_url_, "DELETE", "session", {{"sessionId", handle_.id}}, {});
    co_await broker_.call(std::move(request), "close the session");
  }
};

/// The older kind. On github.com each of its polls is answered by a pointer to the broker.
class PipelinesSession final : public SessionBase {
 public:
  using SessionBase::SessionBase;

  Task<SessionHandle> open() override {
    co_await pipelines_.locate();
    HttpRequest request = pipelines_.request("POST", sessions_resource, route("sessionId", ""), {}, session_body());
    Task<Json> opening = pipelines_.call_json(std::move(request), "open a session", {}, "sessionId");
    const Json reply = co_await std::move(opening);
    const Json& key = json_member(reply, "encryptionKey");
    handle_ = {.id = json_string(reply, "sessionId"), .key = base64_decode(json_string(key, "value")).value_or("")};
    if (json_bool(key, "encrypted")) {
      const OaepDigest digest = json_bool(reply, "useFipsEncryption") ? OaepDigest::sha256 : OaepDigest::sha1;
      handle_.key = registration_.key.value().decrypt(handle_.key, digest);
    }
    last_message_id_.clear();
    undeleted_message_id_.clear();
    co_return handle_;
  }

  Task<std::optional<Message>> poll(bool busy) override {
    co_await pipelines_.locate();
    if (!undeleted_message_id_.empty()) co_await delete_last_message();
    QueryPairs query = poll_query(busy);
    if (!last_message_id_.empty()) query.emplace(query.begin() + 1, "lastMessageId", last_message_id_);
    HttpRequest request = pipelines_.request("GET", messages_resource, route("messageId", ""), query, {});
    const HttpResponse reply = co_await pipelines_.call(std::move(request), std::string(poll_attempt));
    std::optional<Envelope> envelope = read_envelope(reply);
    if (envelope && !envelope->iv.empty() && !handle_.key.empty()) {
      envelope->body = aes_cbc_decrypt(handle_.key, base64_decode(envelope->iv).value_or(""),
                                       base64_decode(envelope->body).value_or(""));
    }
    if (envelope && iequals(envelope->type, "BrokerMigration")) {
      broker_url_ = json_string(parse_json(envelope->body, "the BrokerMigration message"), "brokerBaseUrl");
      envelope = co_await poll_broker(busy);
    }
    if (envelope) last_message_id_ = undeleted_message_id_ = envelope->id;
    co_return open_envelope(envelope);
  }

  Task<> close() override {
    co_await pipelines_.locate();
    HttpRequest request = pipelines_.request("DELETE", sessions_resource, route("sessionId", handle_.id), {}, {});
    co_await pipelines_.call(std::move(request), "close the session");
  }

 private:
  IgnoreCaseMap<std::string> route(std::string name, std::string value) const {
    return {{"poolId", std::to_string(registration_.group_id)}, {std::move(name), std::move(value)}};
  }

  Task<> delete_last_message() {
    HttpRequest request =
        pipelines_.request("DELETE", message_deletion_resource, route("messageId", undeleted_message_id_),
                           {{"sessionId", handle_.id}}, {});
    request.timeout = 30s;
    try {
      co_await pipelines_.call(std::move(request), "delete a message");
    } catch (const ServiceError& error) {
      log_debug("{}: {}", registration_.name, error.what());
    }
    undeleted_message_id_.clear();
  }

  std::string last_message_id_;
  std::string undeleted_message_id_;
};

}  // namespace

Message parse_message(std::string_view type, std::string_view body) {
  const Json fields = try_parse_json(body).value_or(Json());
  if (iequals(type, "RunnerJobRequest") && fields.is_object()) {
    return JobOffer{json_string(fields, "runner_request_id"), json_string(fields, "run_service_url"),
                    json_string(fields, "billing_owner_id"), json_bool(fields, "should_acknowledge")};
  }
  if (iequals(type, "PipelineAgentJobRequest") && fields.is_object())
    return JobOffer{.request_id = json_string(fields, "jobId"), .message = std::string(strip_bom(body))};
  if (iequals(type, "JobCancellation")) {
    return JobCancellation{json_string(fields, "jobId"), parse_timespan(json_string(fields, "timeout")).value_or(5min)};
  }
  if (iequals(type, "RunnerShutdown")) return ShutdownRequest{json_string(fields, "reason")};
  if (iequals(type, "RunnerRefreshConfig")) {
    return ConfigRefresh{json_string(fields, "runnerQualifiedId"), json_string(fields, "configType"),
                         json_string(fields, "serviceType")};
  }
  return OtherMessage{std::string(type)};
}

std::unique_ptr<Session> Session::create(const Connection& connection, const Registration& registration) {
  if (registration.broker_url.empty()) return std::make_unique<PipelinesSession>(connection, registration);
  return std::make_unique<BrokerSession>(connection, registration);
}

}  // namespace harrier::protocol
