#pragma once

#include "protocol/job/job_report.hpp"
#include "protocol/job/job_ticket.hpp"
#include "protocol/service_client.hpp"

namespace harrier::protocol {

/// Keeps and ends a job, with the job's own token. A ServiceError of kind `not_found` means that the job is gone.
class RunService {
 public:
  RunService(const Connection& connection, JobTicket ticket);

  /// One attempt. Returns how long the lock now holds.
  Task<Duration> renew() const;
  Task<> complete(JobReport report, RetryPolicy policy) const;

 private:
  HttpRequest request(std::string_view path, Json body) const;
  Task<HttpResponse> post(HttpRequest request, std::string attempt) const;
  Task<> complete_as_it_is(const JobReport& report, RetryPolicy policy) const;
  Task<> complete_once(HttpRequest request) const;

  JobTicket ticket_;
  ServiceClient client_;
  std::string correlation_id_;
};

/// The fields that mark a background or control step, which Results takes too.
void add_background_fields(const StepReport& step, Json& fields);

}  // namespace harrier::protocol
