#pragma once

#include <string>

#include "base/json_fwd.hpp"

namespace harrier::protocol {

/// The part of a job message that names the job and lets its holder renew and complete it.
struct JobTicket {
  std::string plan_id;
  std::string job_id;
  std::string billing_owner_id;
  std::string run_service_url;
  std::string token;
  std::string display_name;
  std::string repository;
};

/// Reads no more than it must, so that a job whose other parts are unusable can still be failed. Throws Error.
JobTicket read_job_ticket(const Json& job_message);

}  // namespace harrier::protocol
