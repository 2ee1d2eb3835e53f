#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/text/json_fwd.hpp"
#include "protocol/retry.hpp"

namespace harrier::protocol {

/// The release of the official runner whose protocol Harrier speaks, and the version that it reports by default.
inline constexpr std::string_view default_runner_version = "2.338.2";

/// How a runner reaches the services, and what it tells them that it is.
struct Connection {
  HttpClient* http = nullptr;
  /// Asked for each call, since a reload or a new release changes it.
  std::function<std::string()> runner_version = [] { return std::string(default_runner_version); };
  /// Further tokens for the User-Agent.
  std::string user_agent_suffix;

  std::string user_agent() const;
};

/// Where a client's Authorization header comes from.
class Credential {
 public:
  virtual ~Credential() = default;
  virtual Task<std::string> authorization() = 0;
  /// The server answered 401. True if authorization() would now give another.
  virtual bool discard() = 0;
};

std::shared_ptr<Credential> fixed_credential(std::string authorization);

/// A request with a JSON body, or with none if `body` is null, that asks for a JSON reply.
HttpRequest json_request(std::string method, std::string url, const Json& body);

/// Leaves one more connection to that URL's server open for later calls, if it can.
Task<> open_connection(HttpClient* http, std::string url);

/// Calls a service under one credential. Every failure is a ServiceError, whose text starts "cannot `attempt`".
class ServiceClient {
 public:
  /// `credential` may be null.
  ServiceClient(Connection connection, std::shared_ptr<Credential> credential);

  /// One exchange, repeated only if a 401 calls for a new token. A reply of any status is a result, unless it is
  /// a web page that claims success.
  Task<HttpResponse> send(HttpRequest request, std::string attempt) const;
  /// A 2xx reply.
  Task<HttpResponse> call(HttpRequest request, std::string attempt, RetryPolicy policy = {}) const;
  /// A 2xx reply that is a JSON object with the member `required`, if that is named.
  Task<Json> call_json(HttpRequest request, std::string attempt, RetryPolicy policy = {},
                       std::string required = {}) const;

  /// From now on a call follows one redirect, with its method, body and credential.
  void follow_a_redirect() { follows_a_redirect_ = true; }
  const Connection& connection() const { return connection_; }

 private:
  Task<> call_once(const HttpRequest* request, const std::string* attempt, HttpResponse* reply) const;
  Task<> call_json_once(const HttpRequest* request, const std::string* attempt, const std::string* required,
                        Json* reply) const;

  Connection connection_;
  std::shared_ptr<Credential> credential_;
  bool follows_a_redirect_ = false;
};

}  // namespace harrier::protocol
