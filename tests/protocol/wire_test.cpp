#include "base/text/json.hpp"
#include "protocol/job/job_message.hpp"
#include "protocol/retry.hpp"
#include "protocol/runner/registration.hpp"
#include "protocol/service_client.hpp"
#include "tests/support/harness.hpp"

namespace harrier::protocol {
namespace {

using namespace std::chrono_literals;
using testing::error_of;
using ::testing::HasSubstr;
using Kind = ServiceError::Kind;

TEST(GitHubUrl, DerivesTheApiAndTheScope) {
  const std::vector<std::array<std::string, 3>> cases{
      {"https://github.com/acme", "https://api.github.com", "orgs/acme"},
      {" https://WWW.GitHub.com/acme/kernels.git/ ", "https://api.github.com", "repos/acme/kernels"},
      {"https://acme.ghe.com/Enterprises/big", "https://api.acme.ghe.com", "enterprises/big"},
      {"https://git.example:8443/acme?tab=x", "https://git.example:8443/api/v3", "orgs/acme"}};
  for (const auto& [text, api, scope] : cases) {
    EXPECT_EQ(GitHubUrl::parse(text).api, api);
    EXPECT_EQ(GitHubUrl::parse(text).scope, scope);
  }
  for (const char* bad :
       {"github.com/acme", "https://github.com", "https://github.com/a/b/settings", "ssh://github.com/a"}) {
    EXPECT_THROW(GitHubUrl::parse(bad), UsageError) << bad;
  }
}

TEST(JitConfig, IsNeverQuoted) {
  EXPECT_THAT(error_of([] { parse_jit_config("secret-value"); }),
              ::testing::AllOf(HasSubstr("encoded_jit_config"), ::testing::Not(HasSubstr("secret"))));
  EXPECT_THAT(error_of([] { parse_jit_config("e30="); }), HasSubstr(".runner is missing"));
}

TEST(ServiceError, GoesByTheBodyBeforeTheStatus) {
  const std::vector<std::tuple<int, std::string, Kind>> cases{
      {403, R"({"source": "actions-broker-listener", "errorKind": "RunnerVersionTooOld"})", Kind::version_refused},
      {404, R"({"source": "someone-else", "errorKind": "RunnerNotFound"})", Kind::not_found},
      {500, R"({"source": "actions-run-service", "statusCode": 409})", Kind::conflict},
      {400, R"({"typeName": "GitHub.DistributedTask.WebApi.TaskAgentSessionExpiredException, Sdk"})",
       Kind::session_expired},
      {403, R"({"typeKey": "AccessDeniedException", "errorCode": 1})", Kind::version_refused},
      {400, R"({"error": "invalid_client"})", Kind::runner_gone},
      {429, "", Kind::transient},
      {502, "<html>", Kind::transient},
      {422, "", Kind::rejected}};
  for (const auto& [status, body, kind] : cases)
    EXPECT_EQ(error_from_reply({status, {}, body}, "x").kind, kind) << body;
  const ServiceError limited = error_from_reply({403, {{"retry-after", "30"}}, ""}, "x");
  EXPECT_TRUE(limited.may_pass());
  EXPECT_EQ(limited.retry_after, 30s);
}

TEST(JobTicket, FollowsRedirectsOnlyIfALegacyServerSaysSo) {
  Json message = parse_json(R"({"messageType": "PipelineAgentJobRequest", "jobId": "1", "resources": {"endpoints": [
      {"name": "SystemVssConnection", "authorization": {"parameters": {"AccessToken": "t"}}}]}})",
                            "");
  EXPECT_FALSE(read_job_ticket(message).legacy.follows_redirects);
  message["variables"]["actions.enablehttpredirects"]["value"] = "True";
  EXPECT_TRUE(read_job_ticket(message).legacy.follows_redirects);
}

TEST(Backoff, GrowsObeysTheServerAndEnds) {
  Backoff backoff({.first_wait = 1s, .longest_wait = 4s, .patience = 60s});
  const SteadyClock::time_point start;
  for (const Duration most : {1s, 2s, 4s, 4s}) {
    EXPECT_THAT(backoff.wait_before_retry({Kind::transient, ""}, start).value().count(),
                ::testing::AllOf(::testing::Ge(most.count() / 2), ::testing::Le(most.count())));
  }
  EXPECT_GE(backoff.wait_before_retry({Kind::transient, "", 30s}, start).value(), 30s);
  EXPECT_FALSE(backoff.wait_before_retry({Kind::rejected, ""}, start));
  EXPECT_FALSE(backoff.wait_before_retry({Kind::transient, ""}, start + 60s));
}

TEST(Backoff, BelievesADoubtedRefusalTheFifthTime) {
  Backoff backoff({.patience = 60s, .is_doubted = doubt_unauthorized});
  EXPECT_FALSE(backoff.wait_before_retry({Kind::not_found, ""}));
  for (int time = 1; time <= 5; ++time)
    EXPECT_EQ(backoff.wait_before_retry({Kind::unauthorized, ""}).has_value(), time < 5);
}

class Redirector final : public HttpClient {
 public:
  Task<HttpResponse> send(HttpRequest request) override {
    calls.push_back(request.method + ' ' + request.url + ' ' + request.body);
    HttpResponse reply{.status = 307};
    reply.headers["Location"] = "https://there/";
    co_return reply;
  }
  Task<std::unique_ptr<WebSocketSender>> open_websocket(std::string, HttpHeaders) override { co_return nullptr; }

  std::vector<std::string> calls;
};

TEST(ServiceClient, FollowsOneRedirectIfAskedTo) {
  Redirector server;
  ServiceClient client({.http = &server}, fixed_credential("Bearer t"));
  client.follow_a_redirect();
  EXPECT_EQ(testing::run_task(client.send({.method = "PUT", .url = "https://here/", .body = "a"}, "")).status, 307);
  EXPECT_THAT(server.calls, ::testing::ElementsAre("PUT https://here/ a", "PUT https://there/ a"));
}

TEST(JobMessage, TakesEveryWayOfWritingIt) {
  const JobMessage job = read_job_message(Json::parse(R"({
    "MessageType": "RunnerJobRequest", "jobId": "j", "fileTable": ["a.yml"],
    "resources": {"endpoints": [{"name": "systemvssconnection", "authorization": {"parameters": {"AccessToken": "t"}}}]},
    "contextData": {"matrix": {"t": 2, "d": [{"k": "list", "v": {"t": 1}}, {"k": "no", "v": {"t": 3}}, {"k": "n", "v": {"t": 4, "n": 2}}]},
                    "exact": {"t": 5, "d": [{"k": "A", "v": {"s": "a"}}]}},
    "steps": [{"type": 4, "name": "one", "reference": {"type": 1, "repositoryType": "selfRepository", "path": "p"},
               "continueOnError": {"type": 5}, "timeoutInMinutes": 5,
               "environment": {"type": 2, "map": [{"key": "K", "value": {"type": 3, "expr": "x", "file": 1, "line": 3}}]}},
              {"type": "BackgroundStepControl", "controlType": "wait", "stepIds": ["one"]}]})"));
  EXPECT_EQ(to_json(job.contexts.at("matrix"), workflow::JsonLayout::compact), R"({"list":[],"no":false,"n":2})");
  EXPECT_EQ(job.contexts.at("exact")["A"].string(), "a");
  EXPECT_TRUE(job.contexts.at("exact")["a"].is_null());
  ASSERT_EQ(job.steps.size(), 2);
  EXPECT_EQ(job.steps[0].reference.kind, workflow::ActionReference::Kind::self);
  EXPECT_EQ(job.steps[0].continue_on_error.kind(), workflow::Token::Kind::boolean);
  EXPECT_EQ(job.steps[0].timeout_minutes.value().number(), 5);
  EXPECT_EQ(job.steps[0].env["K"].position().file_name(), "a.yml");
  EXPECT_THAT(job.steps[1].targets, ::testing::ElementsAre("one"));
}

}  // namespace
}  // namespace harrier::protocol
