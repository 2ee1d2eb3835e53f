// Tokens that prove who is who: a runner's, for its signed assertion, and a job's OIDC token.
#include <deque>
#include <set>

#include "base/crypto/jwt.hpp"
#include "base/net/url.hpp"
#include "base/text/encoding.hpp"
#include "hub/api/services.hpp"
#include "hub/runs/job_message.hpp"

namespace harrier::hub {
namespace {

constexpr std::int64_t clock_skew_seconds = 300;
constexpr std::int64_t max_assertion_seconds = 600;
constexpr std::int64_t id_token_seconds = 300;
constexpr std::string_view issuer_path = "/_services/token";

Refusal oauth_refusal(std::string_view error, const std::string& description) {
  return Refusal(json_reply({{"error", error}, {"error_description", description}}, 400));
}

std::string time_text(std::int64_t seconds) {
  return format_time(WallTime(std::chrono::seconds(seconds)), 0);
}

void check_lifetime(const Json& claims, std::int64_t now) {
  const std::int64_t from = json_integer(claims, "nbf");
  const std::int64_t until = json_integer(claims, "exp");
  if (from <= 0 || until <= from || until - from > max_assertion_seconds || until >= std::int64_t{1} << 33) {
    throw oauth_refusal("invalid_grant", "The assertion needs nbf and exp, at most ten minutes apart.");
  }
  if (from > now + clock_skew_seconds) {
    throw oauth_refusal("invalid_grant",
                        fmt::format("The bearer token is not valid until {}. Current server time is {}.",
                                    time_text(from), time_text(now)));
  }
  if (until < now - clock_skew_seconds) {
    throw oauth_refusal("invalid_grant", fmt::format("The bearer token expired on {}. Current server time is {}.",
                                                     time_text(until), time_text(now)));
  }
}

Json id_token_claims(const Job& job) {
  const workflow::Value contexts = job.plan->contexts;
  const workflow::Value& github = contexts["github"];
  Json claims{{"job_workflow_ref", contexts["job"]["workflow_ref"].string()},
              {"job_workflow_sha", contexts["job"]["workflow_sha"].string()},
              {"runner_environment", "self-hosted"},
              {"repository_visibility", "private"}};
  for (const char* name : {"actor", "actor_id", "base_ref", "event_name", "head_ref", "ref", "ref_protected",
                           "ref_type", "repository", "repository_id", "repository_owner", "repository_owner_id",
                           "run_attempt", "run_id", "run_number", "sha", "workflow", "workflow_ref", "workflow_sha"}) {
    claims[name] = github[name].to_string();
  }
  std::string subject =
      github["event_name"].string() == "pull_request" ? "pull_request" : "ref:" + github["ref"].string();
  if (job.plan->environment) {
    claims["environment"] = job.plan->environment->name;
    subject = "environment:" + job.plan->environment->name;
  }
  claims["sub"] = fmt::format("repo:{}:{}", job.run->repository, subject);
  return claims;
}

class TokenService {
 public:
  explicit TokenService(const HubParts& hub) : hub_(hub) {}

  Reply runner_token(const Call& call) {
    const IgnoreCaseMap<std::string> form = decode_query(call.body);
    const std::optional<Jwt> assertion = decode_jwt(value_or_empty(form, "client_assertion"));
    if (!istarts_with(call.header("Content-Type"), "application/x-www-form-urlencoded") || !assertion ||
        value_or_empty(form, "grant_type") != "client_credentials" ||
        value_or_empty(form, "client_assertion_type") != "urn:ietf:params:oauth:client-assertion-type:jwt-bearer") {
      throw oauth_refusal("invalid_request", "Expected a form with client_credentials and a JWT assertion.");
    }
    const Runner& runner = signer_of(*assertion);
    if (json_string(assertion->claims, "aud") != runner.authorization_url) {
      throw oauth_refusal("invalid_grant", "The assertion's audience is not the runner's authorization URL.");
    }
    const std::int64_t now = unix_seconds();
    check_lifetime(assertion->claims, now);
    spend(json_string(assertion->claims, "jti"), now);
    const Json claims{{"client_id", runner.client_id},
                      {"runner_id", std::to_string(runner.id)},
                      {"runner_group_id", std::to_string(runner.group_id)},
                      {"is_ephemeral", runner.ephemeral}};
    return json_reply({{"access_token", hub_.identity.issue(TokenKind::runner, claims, hub_.options.token_time)},
                       {"token_type", "JWT"},
                       {"expires_in", hub_.options.token_time.count()}});
  }

  Reply id_token(const Call& call) {
    const std::shared_ptr<Job> job = hub_.job_of(call);
    if (job->id != call.part("job") || !may_request_id_token(*job->plan)) {
      throw rest_refusal(403, "The job does not have the permission id-token: write.");
    }
    const std::string owner = job->run->repository.substr(0, job->run->repository.find('/'));
    const std::string audience = call.query("audience");
    const std::int64_t now = unix_seconds();
    Json claims = id_token_claims(*job);
    claims.update({{"iss", call.origin() + std::string(issuer_path)},
                   {"aud", audience.empty() ? server_url_for(call.origin()) + '/' + owner : audience},
                   {"jti", make_uuid()},
                   {"iat", now},
                   {"nbf", now - clock_skew_seconds},
                   {"exp", now + id_token_seconds}});
    return json_reply({{"value", sign_jwt(claims, signing_key(), RsaPadding::pkcs1, key_id())}});
  }

  Reply openid_configuration(const Call& call) {
    const std::string issuer = call.origin() + std::string(issuer_path);
    return json_reply({{"issuer", issuer},
                       {"jwks_uri", issuer + "/.well-known/jwks"},
                       {"subject_types_supported", {"public"}},
                       {"response_types_supported", {"id_token"}},
                       {"id_token_signing_alg_values_supported", {"RS256"}}});
  }

  Reply key_set(const Call& /*call*/) {
    const RsaNumbers numbers = signing_key().numbers();
    const Json key{{"kty", "RSA"},
                   {"alg", "RS256"},
                   {"use", "sig"},
                   {"kid", key_id()},
                   {"n", base64url_encode(numbers.modulus)},
                   {"e", base64url_encode(numbers.exponent)}};
    return json_reply({{"keys", Json::array({key})}});
  }

 private:
  const Runner& signer_of(const Jwt& assertion) const {
    const std::string client_id = json_string(assertion.claims, "sub");
    const Runner* runner = hub_.runners.find_by_client(client_id);
    if (runner == nullptr || json_string(assertion.claims, "iss") != client_id) {
      throw oauth_refusal("invalid_client", "The runner's registration was not found.");
    }
    const std::string algorithm = json_string(assertion.header, "alg");
    const RsaKey key = RsaKey::from_numbers({.modulus = runner->modulus, .exponent = runner->exponent});
    const RsaPadding padding = algorithm == "PS256" ? RsaPadding::pss : RsaPadding::pkcs1;
    if ((algorithm != "PS256" && algorithm != "RS256") ||
        !key.verify(assertion.signed_part, assertion.signature, padding)) {
      throw oauth_refusal("invalid_client", "The assertion's signature is not valid.");
    }
    return *runner;
  }

  void spend(const std::string& assertion_id, std::int64_t now) {
    for (; !spent_order_.empty() && spent_order_.front().first < now; spent_order_.pop_front()) {
      spent_.erase(spent_order_.front().second);
    }
    const auto [entry, is_new] = spent_.insert(sha256(assertion_id));
    if (is_new) spent_order_.emplace_back(now + max_assertion_seconds + 2 * clock_skew_seconds, entry);
    if (assertion_id.empty() || !is_new) throw oauth_refusal("invalid_grant", "Each assertion needs a new jti.");
  }

  /// Made at its first use, since few runs need it.
  const RsaKey& signing_key() {
    if (signing_key_) return *signing_key_;
    const fs::path file = hub_.storage.folder() / "oidc-key.json";
    const Json record = hub_.options.standing ? read_record(file) : Json();
    RsaKey key = record.is_null() ? RsaKey::generate() : RsaKey::from_private_pem(json_string(record, "key"));
    if (hub_.options.standing && record.is_null())
      write_record(file, {{"key", key.private_pem()}}, Durability::power_cut);
    return signing_key_.emplace(std::move(key));
  }

  std::string key_id() { return hex_encode(sha256(signing_key().numbers().modulus)).substr(0, 32); }

  HubParts hub_;
  /// The assertions that were used, and when each can be forgotten.
  std::set<std::string> spent_;
  std::deque<std::pair<std::int64_t, std::set<std::string>::iterator>> spent_order_;
  std::optional<RsaKey> signing_key_;
};

}  // namespace

void add_token_service(Router& router, const HubParts& hub) {
  const auto service = std::make_shared<TokenService>(hub);
  const std::string well_known = fmt::format("{}/.well-known/", issuer_path);
  router.add("POST", token_path, service, &TokenService::runner_token);
  router.add("GET", "/run/idtoken/{plan}/{job}", service, &TokenService::id_token);
  router.add("GET", well_known + "openid-configuration", service, &TokenService::openid_configuration);
  router.add("GET", well_known + "jwks", service, &TokenService::key_set);
}

}  // namespace harrier::hub
