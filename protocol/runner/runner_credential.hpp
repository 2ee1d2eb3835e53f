#pragma once

#include "protocol/runner/registration.hpp"
#include "protocol/service_client.hpp"

namespace harrier::protocol {

/// The JWT by which a runner proves who it is to `audience`.
std::string make_client_assertion(const Registration& registration, const std::string& audience, WallTime now);

/// A runner's bearer token, got for a signed assertion and renewed before it expires.
class RunnerCredential final : public Credential {
 public:
  /// Only the broker and the run service take tokens from a migrated authorization URL.
  enum class Audience { pipelines, broker };

  RunnerCredential(const Connection& connection, Registration registration, Audience audience);

  Task<std::string> authorization() override;
  bool discard() override;
  /// After a failure: uses the old authorization URL for an hour. False if that is in use already.
  bool defer_migration();

 private:
  bool uses_migrated_url() const;
  Task<> renew();

  ServiceClient client_;
  Registration registration_;
  std::string token_;
  /// A new registration may not have reached every server, so the first word that it is unknown is not believed.
  int doubts_left_ = 3;
  SteadyClock::time_point renew_at_;
  SteadyClock::time_point migration_resumes_at_;
};

}  // namespace harrier::protocol
