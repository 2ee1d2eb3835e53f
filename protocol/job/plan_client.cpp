#include "protocol/job/plan_client.hpp"

#include <array>

#include "base/log.hpp"
#include "base/os/platform.hpp"
#include "base/text/json.hpp"
#include "protocol/job/report_size.hpp"
#include "protocol/job/run_service.hpp"

namespace harrier::protocol {
namespace {

Json issue_of(const Annotation& annotation, int step_number) {
  constexpr std::array types{"notice", "warning", "error"};
  StringMap data{{"title", annotation.title},
                 {"file", annotation.path},
                 {"line", std::to_string(annotation.start_line)},
                 {"endLine", std::to_string(annotation.end_line)},
                 {"col", std::to_string(annotation.start_column)},
                 {"endColumn", std::to_string(annotation.end_column)},
                 {"stepNumber", std::to_string(step_number)}};
  std::erase_if(data, [](const auto& entry) { return entry.second.empty() || entry.second == "0"; });
  Json issue{{"type", types.at(static_cast<std::size_t>(annotation.level))},
             {"category", annotation.path.empty() ? "General" : "Code"},
             {"message", annotation.message},
             {"data", data}};
  if (annotation.infrastructure) issue["isInfrastructureIssue"] = true;
  return issue;
}

void add_issues(const std::vector<Annotation>& annotations, int step_number, Json& record) {
  constexpr std::array counters{"noticeCount", "warningCount", "errorCount"};
  for (const Annotation& annotation : annotations) {
    record["issues"].push_back(issue_of(annotation, step_number));
    const char* counter = counters.at(static_cast<std::size_t>(annotation.level));
    record[counter] = json_integer(record, counter) + 1;
  }
}

void add_ending(Conclusion conclusion, WallTime time, Json& record) {
  record.update({{"state", "completed"},
                 {"result", conclusion_name(conclusion)},
                 {"finishTime", format_time(time, 7)},
                 {"percentComplete", 100}});
}

}  // namespace

PlanClient::PlanClient(const Connection& connection, JobTicket ticket)
    : ticket_(std::move(ticket)),
      client_(connection, fixed_credential("Bearer " + ticket_.token), ticket_.run_service_url) {
  if (ticket_.legacy.follows_redirects) client_.follow_a_redirect();
}

HttpRequest PlanClient::request(std::string method, const Resource& resource, const StringMap& route,
                                const QueryPairs& query, const Json& body) const {
  IgnoreCaseMap<std::string> values(route.begin(), route.end());
  values.insert({{"scopeIdentifier", ticket_.legacy.scope},
                 {"hubName", ticket_.legacy.plan_type},
                 {"planId", ticket_.plan_id},
                 {"timelineId", ticket_.legacy.timeline_id}});
  return client_.request(std::move(method), resource, values, query, body);
}

Task<HttpResponse> PlanClient::call(std::string method, Resource resource, StringMap route, Json body,
                                    std::string attempt, std::string bytes) {
  co_await client_.locate();
  HttpRequest outgoing = request(std::move(method), resource, route, {}, body);
  if (!bytes.empty()) {
    const std::string type = replace_all(outgoing.headers.front().second, "/json", "/octet-stream");
    outgoing.headers.emplace_back("Content-Type", type);
    outgoing.body = std::move(bytes);
  }
  HttpResponse reply = co_await client_.call(std::move(outgoing), attempt);
  co_return reply;
}

Task<> PlanClient::update_records(Json records) {
  Json body{{"count", records.size()}, {"value", records}};
  Task<HttpResponse> sending = call("PATCH", records_resource, {}, std::move(body), "update the steps");
  co_await std::move(sending);
}

Task<Json> PlanClient::resolve_actions(Json actions, RetryPolicy policy) {
  co_await client_.locate(policy);
  HttpRequest asking =
      request("POST", action_download_resource, {}, {{"jobId", ticket_.job_id}}, {{"actions", actions}});
  Json reply = co_await client_.call_json(std::move(asking), "resolve the job's actions", policy, "actions");
  co_return reply;
}

Task<> PlanClient::post_feed(std::string message) {
  StringMap route{{"recordId", ticket_.job_id}};
  Json body = parse_json(message, "a message of the live feed");
  Task<HttpResponse> sending = call("POST", feed_resource, std::move(route), std::move(body), "send live lines");
  co_await std::move(sending);
}

Json PlanClient::job_record(std::string_view state) const {
  return {{"id", ticket_.job_id},
          {"type", "Job"},
          {"name", ticket_.display_name},
          {"refName", ticket_.legacy.job_name},
          {"state", state},
          {"agentPlatform", platform().name}};
}

Json PlanClient::step_record(const StepReport& step) const {
  Json record{{"id", step.id},
              {"parentId", ticket_.job_id},
              {"type", "Task"},
              {"name", step.name},
              {"refName", replace_all(step.id, "-", "")},
              {"order", step.number},
              {"state", step.started_at ? "inProgress" : "pending"}};
  if (step.started_at) record["startTime"] = format_time(*step.started_at, 7);
  if (step.completed_at) add_ending(step.conclusion, *step.completed_at, record);
  if (step.background) record["isBackground"] = true;
  if (!step.control_type.empty()) record["backgroundControlType"] = step.control_type;
  if (!step.control_step_ids.empty()) record["backgroundControlStepIds"] = step.control_step_ids;
  if (!step.parallel_group.empty()) record["parallelGroupId"] = step.parallel_group;
  add_issues(step.annotations, step.number, record);
  return record;
}

Task<> PlanClient::complete_once(const JobReport* report) {
  // The steps go again, since their last update may have been given up.
  Json records = Json::array({job_record("completed")});
  add_ending(report->conclusion, WallClock::now(), records[0]);
  add_issues(report->annotations, 0, records[0]);
  for (const StepReport& step : report->steps) records.push_back(step_record(step));
  try {
    co_await update_records(std::move(records));
  } catch (const ServiceError& error) {
    if (error.may_pass() || error.is_too_large) throw;
    log_debug("{}", error.what());
  }
  if (!ticket_.legacy.takes_events()) co_return;
  Json event{{"name", "JobCompleted"},
             {"jobId", ticket_.job_id},
             {"requestId", ticket_.legacy.request_id},
             {"result", conclusion_name(report->conclusion)},
             {"outputs", Json::object()}};
  for (const auto& [name, value] : report->outputs) event["outputs"][name] = {{"value", value}};
  if (!report->environment_url.empty())
    event["actionsEnvironment"] = {{"name", ticket_.legacy.environment}, {"url", report->environment_url}};
  Task<HttpResponse> raising = call("POST", events_resource, {}, std::move(event), "report the job's result");
  co_await std::move(raising);
}

Task<> PlanClient::complete(JobReport report, RetryPolicy policy) {
  return send_until_it_fits(std::move(report), [this, policy](const JobReport& sent) {
    return retry(policy, [this, &sent] { return complete_once(&sent); });
  });
}

Task<> complete_job(Connection connection, JobTicket ticket, JobReport report, RetryPolicy policy) {
  if (ticket.is_legacy) {
    PlanClient plan(connection, std::move(ticket));
    co_await plan.complete(std::move(report), policy);
  } else {
    const RunService service(connection, std::move(ticket));
    co_await service.complete(std::move(report), policy);
  }
}

}  // namespace harrier::protocol
