#include "protocol/job/run_service.hpp"

#include <array>

#include "base/crypto/crypto.hpp"
#include "base/net/url.hpp"
#include "base/text/json.hpp"
#include "protocol/job/report_size.hpp"

namespace harrier::protocol {
namespace {

using namespace std::chrono_literals;

constexpr Duration usual_lock = 10min;

void set_unless_empty(Json& object, const char* name, const std::string& text) {
  if (!text.empty()) object[name] = text;
}

Json annotations_json(const std::vector<Annotation>& annotations, int step_number) {
  constexpr std::array levels{"notice", "warning", "failure"};
  Json list = Json::array();
  for (const Annotation& annotation : annotations) {
    Json fields = {{"level", levels.at(static_cast<std::size_t>(annotation.level))}, {"message", annotation.message}};
    set_unless_empty(fields, "title", annotation.title);
    set_unless_empty(fields, "path", annotation.path);
    const auto set_number = [&](const char* name, std::int64_t number) {
      if (number != 0) fields[name] = number;
    };
    set_number("startLine", annotation.start_line);
    set_number("endLine", annotation.end_line);
    set_number("startColumn", annotation.start_column);
    set_number("endColumn", annotation.end_column);
    set_number("stepNumber", step_number);
    if (annotation.infrastructure) fields["isInfrastructureIssue"] = true;
    list.push_back(std::move(fields));
  }
  return list;
}

Json step_json(const StepReport& step) {
  Json fields = {{"external_id", step.id},
                 {"number", step.number},
                 {"name", step.name},
                 {"status", "completed"},
                 {"conclusion", conclusion_name(step.conclusion)},
                 {"annotations", annotations_json(step.annotations, step.number)}};
  if (step.started_at) fields["started_at"] = format_time(*step.started_at, 7);
  if (step.completed_at) fields["completed_at"] = format_time(*step.completed_at, 7);
  set_unless_empty(fields, "action_name", step.action);
  set_unless_empty(fields, "ref", step.ref);
  set_unless_empty(fields, "type", step.type);
  add_background_fields(step, fields);
  return fields;
}

}  // namespace

std::string_view conclusion_name(Conclusion conclusion) {
  constexpr std::array names{"succeeded", "failed", "canceled", "skipped", "abandoned"};
  return names.at(static_cast<std::size_t>(conclusion));
}

void add_background_fields(const StepReport& step, Json& fields) {
  if (step.background) fields["is_background"] = true;
  set_unless_empty(fields, "background_control_type", step.control_type);
  if (!step.control_step_ids.empty()) fields["background_control_step_ids"] = step.control_step_ids;
}

RunService::RunService(const Connection& connection, JobTicket ticket)
    : ticket_(std::move(ticket)),
      client_(connection, fixed_credential("Bearer " + ticket_.token)),
      correlation_id_(make_uuid()) {}

HttpRequest RunService::request(std::string_view path, Json body) const {
  body["planId"] = ticket_.plan_id;
  body["jobId"] = ticket_.job_id;
  HttpRequest result = json_request("POST", resolve_url(ticket_.run_service_url, path), body);
  result.headers.emplace_back("X-Actions-Session", correlation_id_);
  return result;
}

Task<HttpResponse> RunService::post(HttpRequest request, std::string attempt) const {
  HttpResponse reply = co_await client_.send(std::move(request), attempt);
  if (reply.ok()) co_return reply;
  throw error_from_run_service(reply, attempt);
}

Task<Duration> RunService::renew() const {
  HttpRequest renewal = request("renewjob", {});
  renewal.timeout = 60s;
  const HttpResponse reply = co_await post(std::move(renewal), "renew the job's lock");
  const std::optional<Json> body = try_parse_json(reply.body);
  if (!body && !reply.body.empty()) throw unusable_reply("renew the job's lock");
  const std::optional<WallTime> until = parse_time(json_string(body.value_or(Json()), "lockedUntil"));
  co_return until ? std::chrono::duration_cast<Duration>(*until - WallClock::now()) : usual_lock;
}

Task<> RunService::complete_once(HttpRequest request) const {
  co_await post(std::move(request), "report the job's result");
}

Task<> RunService::complete(JobReport report, RetryPolicy policy) const {
  return send_until_it_fits(std::move(report),
                            [this, policy](const JobReport& sent) { return complete_as_it_is(sent, policy); });
}

Task<> RunService::complete_as_it_is(const JobReport& report, RetryPolicy policy) const {
  Json body = {{"conclusion", conclusion_name(report.conclusion)},
               {"outputs", Json::object()},
               {"stepResults", Json::array()},
               {"annotations", annotations_json(report.annotations, 0)}};
  for (const auto& [name, value] : report.outputs) body["outputs"][name] = {{"value", value}};
  for (const StepReport& step : report.steps) body["stepResults"].push_back(step_json(step));
  set_unless_empty(body, "environmentUrl", report.environment_url);
  set_unless_empty(body, "billingOwnerId", ticket_.billing_owner_id);
  policy.is_doubted = [](ServiceError::Kind kind) { return kind != ServiceError::Kind::not_found; };
  return retry(policy,
               [this, completion = request("completejob", std::move(body))] { return complete_once(completion); });
}

}  // namespace harrier::protocol
