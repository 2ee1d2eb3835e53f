// Runners' sessions and long polls: the broker's, and the legacy ones, which carry jobs or point to the broker.
#include <cstring>

#include "base/crypto/crypto.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "hub/api/services.hpp"
#include "hub/runs/job_message.hpp"
#include "hub/runs/job_report.hpp"
#include "protocol/runner/runner_version.hpp"

namespace harrier::hub {
namespace {

/// A message can be lost to a poll that is aborted as it arrives, so a cancellation is repeated.
constexpr std::chrono::seconds cancellation_interval{5};

Refusal broker_refusal(int status, std::string_view kind, const std::string& message) {
  return Refusal(json_reply(
      {{"source", "actions-broker-listener"}, {"errorKind", kind}, {"statusCode", status}, {"errorMessage", message}},
      status));
}

Reply message_reply(std::string_view type, const Json& body) {
  // Like github.com's, the ids are in no order and too large for a double.
  std::uint64_t id = 0;
  std::memcpy(&id, random_bytes(sizeof id).data(), sizeof id);
  return json_reply({{"messageId", id >> 1 | 1}, {"messageType", type}, {"body", dump_json(body)}});
}

Reply encrypted_reply(Session& session, std::string_view type, std::string_view body) {
  const std::string iv = random_bytes(16);
  return json_reply({{"messageId", ++session.last_message},
                     {"messageType", type},
                     {"iv", base64_encode(iv)},
                     {"body", base64_encode(aes_cbc_encrypt(session.key, iv, fmt::format("{}{}", utf8_bom, body)))}});
}

std::string timespan(Duration time) {
  const std::int64_t seconds = std::chrono::ceil<std::chrono::seconds>(time).count();
  return fmt::format("{}.{:02}:{:02}:{:02}.0000", seconds / 86400, seconds / 3600 % 24, seconds / 60 % 60,
                     seconds % 60);
}

class Broker {
 public:
  explicit Broker(const HubParts& hub) : hub_(hub) {}

  Reply create_session(const Call& call) {
    const Runner* runner = hub_.runners.find_by_client(client_of(call));
    if (runner == nullptr) throw rest_refusal(401, "The runner's registration was not found.");
    if (hub_.runners.live_session(runner->id)) throw broker_refusal(409, "RunnerSessionConflict", conflict(*runner));
    Json session = open_session(*runner, call);
    session.update({{"assignmentQueued", false}, {"orchestrationId", ""}});
    return json_reply(session, 201);
  }

  Reply delete_session(const Call& call) {
    const Runner* runner = hub_.runners.find_by_client(client_of(call));
    const std::shared_ptr<Session> session = runner != nullptr ? hub_.runners.live_session(runner->id) : nullptr;
    // Runners before 2.338.0 do not say which.
    const std::string named = call.query("sessionId");
    if (runner != nullptr && (named.empty() || !session || session->id == named)) close_session(runner->id);
    return empty_reply(204);
  }

  Task<> poll(Call* call) {
    const std::string client = client_of(*call);
    const Runner& runner = runner_of(client);
    const OpenPoll open_poll(session_of(runner, *call), hub_.options.session_time);
    const std::string version = call->query("runnerVersion");
    if (protocol::is_older_version(version, hub_.options.minimum_runner_version)) {
      throw broker_refusal(403, "RunnerVersionTooOld",
                           fmt::format("Runner version v{} is deprecated and cannot receive messages.", version));
    }
    Reply reply = empty_reply(202);
    Task<bool> waiting = race(await_message(call, client, &reply), call->exchange->client_gone());
    co_await std::move(waiting);
    co_await call->exchange->reply(std::move(reply));
  }

  Reply acknowledge(const Call& call) {
    const Runner& runner = runner_of(client_of(call));
    session_of(runner, call);
    const std::shared_ptr<Job> job = hub_.scheduler.find_job(json_string(call.json(), "runnerRequestId"));
    if (!job) throw broker_refusal(404, "AcknowledgeJobNotFound", "The job was not found.");
    if (job->runner_id == runner.id) job->acknowledged = true;
    return json_reply(Json::object());
  }

  Reply create_legacy_session(const Call& call) {
    const Runner& runner = legacy_runner_of(call);
    if (hub_.runners.live_session(runner.id))
      throw pipelines_refusal(409, "TaskAgentSessionConflictException", conflict(runner));
    Json session = open_session(runner, call);
    session["useFipsEncryption"] = hub_.options.legacy;
    if (hub_.options.legacy) {
      const std::string& key = hub_.runners.live_session(runner.id)->key = random_bytes(32);
      const RsaKey runners_key = RsaKey::from_numbers({runner.modulus, runner.exponent});
      session["encryptionKey"] = {{"encrypted", true},
                                  {"value", base64_encode(runners_key.encrypt(key, OaepDigest::sha256))}};
    }
    return json_reply(session);
  }

  Reply delete_legacy_session(const Call& call) {
    const Runner& runner = legacy_runner_of(call);
    const std::shared_ptr<Session> session = hub_.runners.live_session(runner.id);
    if (session && session->id == call.part("session")) close_session(runner.id);
    return empty_reply(204);
  }

  Task<> legacy_poll(Call* call) {
    const std::shared_ptr<Session> session = legacy_session_of(*call);
    Reply reply = message_reply("BrokerMigration", {{"brokerBaseUrl", call->origin() + std::string(broker_path)}});
    if (hub_.options.legacy) {
      consume(*session, call->query("lastMessageId"));
      const OpenPoll open_poll(session, hub_.options.session_time);
      reply = empty_reply(200);
      Task<bool> waiting = race(await_message(call, client_of(*call), &reply), call->exchange->client_gone());
      co_await std::move(waiting);
    }
    co_await call->exchange->reply(std::move(reply));
  }

  Reply delete_legacy_message(const Call& call) {
    consume(*legacy_session_of(call), call.part("message"));
    return empty_reply(204);
  }

 private:
  static std::string conflict(const Runner& runner) {
    return fmt::format("A session for the runner {} already exists.", runner.name);
  }

  std::string client_of(const Call& call) const {
    const Json claims = hub_.identity.verify(TokenKind::runner, call.credential("Bearer"));
    if (claims.is_null()) throw rest_refusal(401, "This call needs a runner's token that has not expired.");
    return json_string(claims, "client_id");
  }

  const Runner& runner_of(const std::string& client) const {
    const Runner* runner = hub_.runners.find_by_client(client);
    if (runner == nullptr) throw broker_refusal(404, "RunnerNotFound", "The runner's registration was not found.");
    return *runner;
  }

  std::shared_ptr<Session> session_of(const Runner& runner, const Call& call) const {
    std::shared_ptr<Session> session = hub_.runners.live_session(runner.id);
    if (!session || session->id != call.query("sessionId")) {
      throw broker_refusal(400, "RunnerSessionInvalid", "The session is unknown or has expired.");
    }
    return session;
  }

  const Runner& legacy_runner_of(const Call& call) const {
    const Runner* runner = hub_.runners.find_by_client(client_of(call));
    if (runner == nullptr) throw pipelines_refusal(404, "TaskAgentNotFoundException", "No such runner.");
    if (parse_integer(call.part("pool")) != runner->group_id) {
      throw pipelines_refusal(404, "TaskAgentPoolNotFoundException", "The runner is not in that pool.");
    }
    return *runner;
  }

  /// An offer is repeated until the runner shows that it has the message.
  void consume(Session& session, const std::string& message_id) const {
    if (parse_integer(message_id) != session.last_message) return;
    if (const auto job = hub_.scheduler.find_job(std::exchange(session.offered_job, {}))) job->acknowledged = true;
  }

  std::shared_ptr<Session> legacy_session_of(const Call& call) const {
    std::shared_ptr<Session> session = hub_.runners.live_session(legacy_runner_of(call).id);
    if (!session || session->id != call.query("sessionId")) {
      throw pipelines_refusal(400, "TaskAgentSessionExpiredException", "The session is unknown or has expired.");
    }
    return session;
  }

  Json open_session(const Runner& runner, const Call& call) {
    const Json request = call.json();
    if (json_integer(json_object(request, "agent"), "id") != runner.id) {
      throw rest_refusal(400, "The request names another runner than its token does.");
    }
    const auto session = std::make_shared<Session>(
        Session{.id = make_uuid(), .expires = SteadyClock::now() + hub_.options.session_time});
    hub_.runners.set_session(runner.id, session);
    hub_.scheduler.withdraw_offer(runner.id);
    return {{"sessionId", session->id}, {"ownerName", json_string(request, "ownerName")}};
  }

  void close_session(std::int64_t runner_id) {
    hub_.runners.set_session(runner_id, nullptr);
    hub_.scheduler.withdraw_offer(runner_id);
    hub_.scheduler.news_for(runner_id).notify_all();
  }

  Task<> await_message(const Call* call, std::string client, Reply* reply) {
    const bool is_busy = iequals(call->query("status"), "Busy");
    SteadyClock::time_point until = SteadyClock::now() + hub_.options.poll_time;
    std::optional<Scheduler::Idle> idle;
    while (SteadyClock::now() < until) {
      const Runner& runner = runner_of(client);
      const std::shared_ptr<Session> session = session_of(runner, *call);
      if ((hub_.options.broker_migration || hub_.options.legacy) && is_busy && hub_.scheduler.is_free(runner.id)) {
        // The official runner does not abort such a poll when its job ends, and takes no other until it returns.
        until = std::min(until, SteadyClock::now() + std::chrono::seconds(1));
      }
      SteadyClock::time_point wake = until;
      std::optional<Reply> message = due_cancellation(runner, *session, is_busy, wake);
      if (!message && !is_busy && hub_.scheduler.is_free(runner.id)) {
        if (!idle) idle.emplace(hub_.scheduler, runner.id);
        message = due_offer(runner, *session, *call);
      }
      if (message) {
        *reply = std::move(*message);
        co_return;
      }
      const Duration rest = std::chrono::ceil<Duration>(wake - SteadyClock::now());
      co_await hub_.scheduler.news_for(runner.id).wait_for(rest);
    }
  }

  /// Brings `wake` forward to when a cancellation that is not due will be.
  std::optional<Reply> due_cancellation(const Runner& runner, Session& session, bool is_busy,
                                        SteadyClock::time_point& wake) const {
    const SteadyClock::time_point now = SteadyClock::now();
    const std::vector<std::shared_ptr<Job>> jobs = hub_.scheduler.jobs_on(runner.id);
    if (jobs.empty() || !jobs.back()->cancellation) return std::nullopt;
    const Job& job = *jobs.back();
    // A runner aborts its poll when its status changes, so that is when the last one may have been lost.
    if (session.cancelled_job == job.id && session.cancelled_while_busy == is_busy &&
        now < session.cancelled_at + cancellation_interval) {
      wake = std::min(wake, session.cancelled_at + cancellation_interval);
      return std::nullopt;
    }
    session.cancelled_job = job.id;
    session.cancelled_at = now;
    session.cancelled_while_busy = is_busy;
    const Json body{{"jobId", job.id}, {"timeout", timespan(job.cancellation->grace)}};
    return session.key.empty() ? message_reply("JobCancellation", body)
                               : encrypted_reply(session, "JobCancellation", dump_json(body));
  }

  std::optional<Reply> due_offer(const Runner& runner, Session& session, const Call& call) const {
    const std::shared_ptr<Job> job = hub_.scheduler.offer_to(runner);
    if (!job || job->acknowledged) return std::nullopt;
    if (!session.key.empty()) {
      session.offered_job = job->id;
      return encrypted_reply(session, "PipelineAgentJobRequest", message_for(hub_, *job, runner, call));
    }
    return message_reply("RunnerJobRequest", {{"runner_request_id", job->id},
                                              {"run_service_url", call.origin() + "/run/"},
                                              {"billing_owner_id", billing_owner_id},
                                              {"should_acknowledge", true}});
  }

  HubParts hub_;
};

}  // namespace

void add_broker(Router& router, const HubParts& hub) {
  const auto broker = std::make_shared<Broker>(hub);
  router.add("GET", "/broker/message", broker, &Broker::poll);
  router.add("POST", "/broker/acknowledge", broker, &Broker::acknowledge);
  router.add("POST", "/broker/session", broker, &Broker::create_session);
  router.add("DELETE", "/broker/session", broker, &Broker::delete_session);
  const std::string pool = "/pipelines/_apis/distributedtask/pools/{pool}/";
  router.add("POST", pool + "sessions", broker, &Broker::create_legacy_session);
  router.add("DELETE", pool + "sessions/{session}", broker, &Broker::delete_legacy_session);
  router.add("GET", pool + "messages", broker, &Broker::legacy_poll);
  router.add("DELETE", pool + "messages/{message}", broker, &Broker::delete_legacy_message);
}

}  // namespace harrier::hub
