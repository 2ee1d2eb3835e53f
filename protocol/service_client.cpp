#include "protocol/service_client.hpp"

#include "base/log.hpp"
#include "base/net/url.hpp"
#include "base/os/host.hpp"
#include "base/text/json.hpp"
#include "base/version.hpp"

namespace harrier::protocol {
namespace {

class FixedCredential final : public Credential {
 public:
  explicit FixedCredential(std::string authorization) : authorization_(std::move(authorization)) {}
  Task<std::string> authorization() override { co_return authorization_; }
  bool discard() override { return false; }

 private:
  std::string authorization_;
};

}  // namespace

std::string Connection::user_agent() const {
  return std::string(
      trim(fmt::format("GitHubActionsRunner-{}-{}/{} Harrier/{} {}", platform().package_name, to_lower(architecture()),
                       runner_version(), harrier_version(), trim(user_agent_suffix))));
}

std::shared_ptr<Credential> fixed_credential(std::string authorization) {
  return std::make_shared<FixedCredential>(std::move(authorization));
}

HttpRequest json_request(std::string method, std::string url, const Json& body) {
  HttpRequest request{.method = std::move(method), .url = std::move(url)};
  request.headers.emplace_back("Accept", "application/json");
  if (!body.is_null()) {
    request.headers.emplace_back("Content-Type", "application/json; charset=utf-8");
    request.body = dump_json(body);
  }
  return request;
}

Task<> open_connection(HttpClient* http, std::string url) {
  // libcurl keeps a connection only after a request. This one has no token, and any answer will do.
  HttpRequest request{.method = "HEAD",
                      .url = resolve_url(url, "/"),
                      .timeout = std::chrono::seconds(10),
                      .needs_new_connection = true};
  request.headers.emplace_back("User-Agent", fmt::format("Harrier/{}", harrier_version()));
  try {
    co_await http->send(std::move(request));
  } catch (const Error& error) {
    log_debug("{}", error.what());
  }
}

ServiceClient::ServiceClient(Connection connection, std::shared_ptr<Credential> credential)
    : connection_(std::move(connection)), credential_(std::move(credential)) {}

Task<HttpResponse> ServiceClient::send(HttpRequest request, std::string attempt) const {
  request.headers.emplace_back("User-Agent", connection_.user_agent());
  for (bool refreshed = false, may_follow = follows_a_redirect_ && credential_;;) {
    HttpRequest outgoing = credential_ ? request : std::exchange(request, {});
    if (credential_) {
      std::string authorization = co_await credential_->authorization();
      outgoing.headers.emplace_back("Authorization", std::move(authorization));
    }
    HttpResponse reply;
    try {
      reply = co_await connection_.http->send(std::move(outgoing));
    } catch (const NetworkError& error) {
      const bool untrusted = error.kind == NetworkError::Kind::untrusted;
      throw ServiceError(untrusted ? ServiceError::Kind::untrusted : ServiceError::Kind::transient,
                         fmt::format("cannot {}: {}", attempt, error.what()));
    }
    // No service answers in HTML, so it is a proxy's page, and the call was not carried out.
    if (reply.ok() && trim(strip_bom(reply.body)).starts_with('<')) throw unusable_reply(attempt);
    if (reply.status / 100 == 3 && istarts_with(reply.header("Location"), "https:") &&
        std::exchange(may_follow, false)) {
      request.url = reply.header("Location");
    } else if (reply.status != 401 || !credential_ || !credential_->discard() || std::exchange(refreshed, true)) {
      co_return reply;
    }
  }
}

Task<> ServiceClient::call_once(const HttpRequest* request, const std::string* attempt, HttpResponse* reply) const {
  *reply = co_await send(*request, *attempt);
  if (!reply->ok()) throw error_from_reply(*reply, *attempt);
}

Task<> ServiceClient::call_json_once(const HttpRequest* request, const std::string* attempt,
                                     const std::string* required, Json* reply) const {
  HttpResponse response;
  co_await call_once(request, attempt, &response);
  *reply = try_parse_json(response.body).value_or(Json());
  if (!reply->is_object() || (!required->empty() && json_member(*reply, *required).is_null())) {
    throw unusable_reply(*attempt);
  }
}

Task<HttpResponse> ServiceClient::call(HttpRequest request, std::string attempt, RetryPolicy policy) const {
  HttpResponse reply;
  Task<> calling = retry(policy, [&] { return call_once(&request, &attempt, &reply); });
  co_await std::move(calling);
  co_return reply;
}

Task<Json> ServiceClient::call_json(HttpRequest request, std::string attempt, RetryPolicy policy,
                                    std::string required) const {
  Json reply;
  Task<> calling = retry(policy, [&] { return call_json_once(&request, &attempt, &required, &reply); });
  co_await std::move(calling);
  co_return reply;
}

}  // namespace harrier::protocol
