#include "protocol/runner/runner_credential.hpp"

#include "base/crypto/jwt.hpp"
#include "base/net/url.hpp"

namespace harrier::protocol {

using namespace std::chrono_literals;

std::string make_client_assertion(const Registration& registration, const std::string& audience, WallTime now) {
  const Json claims = {{"sub", registration.client_id}, {"jti", make_uuid()},
                       {"iss", registration.client_id}, {"aud", audience},
                       {"nbf", unix_seconds(now)},      {"exp", unix_seconds(now + 5min)}};
  return sign_jwt(claims, registration.key.value(), registration.padding);
}

RunnerCredential::RunnerCredential(const Connection& connection, Registration registration, Audience audience)
    : client_(connection, nullptr), registration_(std::move(registration)) {
  if (audience == Audience::pipelines) registration_.migrated_authorization_url.clear();
}

bool RunnerCredential::uses_migrated_url() const {
  return !registration_.migrated_authorization_url.empty() && SteadyClock::now() >= migration_resumes_at_;
}

Task<> RunnerCredential::renew() {
  const std::string audience =
      uses_migrated_url() ? registration_.migrated_authorization_url : registration_.authorization_url;
  HttpRequest request = json_request("POST", registration_.token_url.empty() ? audience : registration_.token_url, {});
  request.headers.emplace_back("Content-Type", "application/x-www-form-urlencoded");
  request.body = encode_query({{"grant_type", "client_credentials"},
                               {"client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
                               {"client_assertion", make_client_assertion(registration_, audience, WallClock::now())}});
  Task<Json> exchanging = client_.call_json(std::move(request), "get a runner token", {}, "access_token");
  const Json reply = co_await std::move(exchanging);
  token_ = json_string(reply, "access_token");
  const Duration lifetime = 1s * std::clamp<std::int64_t>(json_integer(reply, "expires_in", 3000), 1, 86400);
  renew_at_ = SteadyClock::now() + lifetime * 9 / 10;
  doubts_left_ = 0;
}

Task<std::string> RunnerCredential::authorization() {
  for (Duration wait = 500ms; token_.empty() || SteadyClock::now() >= renew_at_; wait *= 2) {
    try {
      co_await renew();
      break;
    } catch (const ServiceError& error) {
      if (error.kind != ServiceError::Kind::runner_gone || uses_migrated_url() || doubts_left_ == 0) throw;
      --doubts_left_;
    }
    co_await sleep_for(wait);
  }
  co_return "Bearer " + token_;
}

bool RunnerCredential::discard() {
  token_.clear();
  return true;
}

bool RunnerCredential::defer_migration() {
  if (!uses_migrated_url()) return false;
  migration_resumes_at_ = SteadyClock::now() + 1h;
  return discard();
}

}  // namespace harrier::protocol
