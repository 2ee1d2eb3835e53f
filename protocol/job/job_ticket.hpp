#pragma once

#include <cstdint>
#include <string>

#include "base/text/json_fwd.hpp"

namespace harrier::protocol {

/// What else names a job in the legacy protocol of GitHub Enterprise Server.
struct LegacyPlan {
  std::string scope;
  std::string plan_type;
  std::int64_t version = 0;
  std::string timeline_id;
  std::int64_t request_id = 0;
  std::string job_name;
  std::string environment;
  bool follows_redirects = false;

  /// Whether an event under the job's token ends the job. Otherwise the runner must end its request.
  bool takes_events() const { return version >= 8; }
};

/// The part of a job message that names the job and lets its holder renew and complete it.
struct JobTicket {
  std::string plan_id;
  std::string job_id;
  std::string billing_owner_id;
  std::string run_service_url;
  std::string results_url;
  std::string token;
  std::string display_name;
  std::string repository;
  /// Then `run_service_url` is the pipelines service, and only the runner's own token renews the lock.
  bool is_legacy = false;
  LegacyPlan legacy;
  /// For people alone, so not kept for a job that is adopted. `link` is the address of the job's page.
  std::string workflow;
  std::string ref;
  std::string actor;
  std::string link;
};

/// Reads no more than it must, so that a job whose other parts are unusable can still be failed. Throws Error.
JobTicket read_job_ticket(const Json& job_message);

}  // namespace harrier::protocol
