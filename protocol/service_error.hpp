#pragma once

#include <string>
#include <string_view>

#include "base/net/http.hpp"

namespace harrier::protocol {

/// A call that one of GitHub's services refused, or did not answer.
class ServiceError : public Error {
 public:
  enum class Kind {
    transient,  ///< The network, a 5xx, a rate limit, or a reply that makes no sense: try again.
    untrusted,  ///< The server's certificate.
    unauthorized,
    not_found,
    conflict,
    rejected,  ///< Any other 4xx.
    session_expired,
    runner_gone,
    version_refused,
    wrong_clock,
  };

  ServiceError(Kind cause, const std::string& message, Duration wait = {})
      : Error(message), kind(cause), retry_after(wait) {}

  /// Whether the very same call may succeed later.
  bool may_pass() const { return kind == Kind::transient || kind == Kind::untrusted; }

  Kind kind;
  /// What the server asked for; zero if nothing.
  Duration retry_after;
  /// The same request would be refused again, whoever said so.
  bool is_too_large = false;
};

/// Reads the error body of any of the services. `attempt` completes "cannot ...".
ServiceError error_from_reply(const HttpResponse& reply, std::string_view attempt);

/// Only the run service itself may say that a job is gone. A bare 404 can be any proxy's, and so may pass.
ServiceError error_from_run_service(const HttpResponse& reply, std::string_view attempt);

/// For a 2xx reply that lacks what it must have, such as a proxy's HTML page.
ServiceError unusable_reply(std::string_view attempt);

}  // namespace harrier::protocol
