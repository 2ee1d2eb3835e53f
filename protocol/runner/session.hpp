#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "protocol/job/job_ticket.hpp"
#include "protocol/runner/registration.hpp"
#include "protocol/service_client.hpp"

namespace harrier::protocol {

struct JobOffer {
  std::string request_id;
  std::string run_service_url;
  std::string billing_owner_id;
  bool should_acknowledge = false;
  /// In the legacy protocol the offer is the whole job.
  std::string message;
};

struct JobCancellation {
  std::string job_id;
  /// How long the server waits for the job to wind down.
  Duration timeout{};
};

/// The server asks the runner to go away.
struct ShutdownRequest {
  std::string reason;
};

/// The server has new settings or credentials for the runner.
struct ConfigRefresh {
  std::string runner;
  std::string kind;
  std::string service;
};

/// A message that asks nothing of Harrier, such as an offer to update itself.
struct OtherMessage {
  std::string type;
};

using Message = std::variant<JobOffer, JobCancellation, ShutdownRequest, ConfigRefresh, OtherMessage>;

Message parse_message(std::string_view type, std::string_view body);

/// What it takes to go on with an open session in another process.
struct SessionHandle {
  std::string id;
  /// The AES key of a pipelines session, if it has one.
  std::string key;
  /// The version that it was opened with.
  std::string runner_version;
  /// Whether it is at the registration's migrated address.
  bool is_migrated = false;
};

/// A runner's line to the server. Every call throws ServiceError.
class Session {
 public:
  /// At the broker, or at the pipelines service, as the registration says.
  static std::unique_ptr<Session> create(const Connection& connection, const Registration& registration);
  virtual ~Session() = default;

  virtual Task<SessionHandle> open() = 0;
  virtual void resume(SessionHandle handle) = 0;
  /// One long poll.
  virtual Task<std::optional<Message>> poll(bool busy) = 0;
  /// A failure is none, except that the one job of an ephemeral runner is gone.
  virtual Task<> acknowledge(std::string request_id) = 0;
  /// Acknowledges the offer if asked to, and takes the job. Returns the job message.
  virtual Task<std::string> acquire(JobOffer offer) = 0;
  /// For a job of the legacy protocol: one attempt, as JobLock::Renew.
  virtual Task<Duration> renew_request(JobTicket ticket) = 0;
  /// For one whose plan takes no events.
  virtual Task<> finish_request(JobTicket ticket, std::string conclusion) = 0;
  virtual Task<> close() = 0;
  /// After a failure: turns to the older way of getting tokens. False if there is none left to try.
  virtual bool fall_back() = 0;
};

}  // namespace harrier::protocol
