#pragma once

#include "protocol/job/job_report.hpp"
#include "protocol/job/job_ticket.hpp"
#include "protocol/pipelines_client.hpp"

namespace harrier::protocol {

/// The calls about one job in the legacy protocol, with the job's own token.
class PlanClient {
 public:
  PlanClient(const Connection& connection, JobTicket ticket);

  /// `route` is what the path needs beside the plan and its timeline. `bytes`, if any, are the body.
  Task<HttpResponse> call(std::string method, Resource resource, StringMap route, Json body, std::string attempt,
                          std::string bytes = {});
  /// Members that a record leaves out keep their values.
  Task<> update_records(Json records);
  Task<Json> resolve_actions(Json actions, RetryPolicy policy);
  Task<> post_feed(std::string message);
  /// Ends the job's record, and the job itself if the plan is one that takes that from the job's token.
  Task<> complete(JobReport report, RetryPolicy policy);

  Json job_record(std::string_view state) const;
  Json step_record(const StepReport& step) const;
  const JobTicket& ticket() const { return ticket_; }

 private:
  HttpRequest request(std::string method, const Resource& resource, const StringMap& route, const QueryPairs& query,
                      const Json& body) const;
  Task<> complete_once(const JobReport* report);

  JobTicket ticket_;
  PipelinesClient client_;
};

/// Completes a job in whichever protocol it came.
Task<> complete_job(Connection connection, JobTicket ticket, JobReport report, RetryPolicy policy);

}  // namespace harrier::protocol
