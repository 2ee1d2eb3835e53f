// A job's life in the legacy protocol: its request, timeline, logs, feed and last event.
#include <algorithm>

#include <fstream>
#include "base/text/json.hpp"
#include "hub/api/services.hpp"
#include "hub/runs/job_report.hpp"

namespace harrier::hub {

struct Timeline {
  /// By id, in lower case.
  std::map<std::string, Json> records;
  /// The record of each log; a log's id is its place here, from 1.
  std::vector<std::string> logs;
};

namespace {

constexpr std::size_t max_page_bytes = 64 << 20;
constexpr std::size_t max_records = 100'000;

Refusal bad_argument(const std::string& message) {
  return pipelines_refusal(400, "ArgumentException", message);
}

/// It names a file.
std::string record_id(std::string_view text) {
  if (!is_guid(text)) throw bad_argument("A record's id must be a GUID.");
  return to_lower(text);
}

Transcript::StepState state_of_record(const Json& record) {
  using State = Transcript::StepState;
  const std::string state = to_lower(json_string(record, "state"));
  if (state != "completed") return state == "inprogress" ? State::running : State::pending;
  return iequals(json_string(record, "result"), "skipped") ? State::skipped : State::completed;
}

void merge_record(Job& job, const Json& update) {
  const std::string id = record_id(json_string(update, "id"));
  if (job.timeline->records.size() >= max_records) throw bad_argument("The job has too many records.");
  Json& record = job.timeline->records[id];
  const Transcript::StepState before = state_of_record(record);
  for (const auto& [name, value] : update.items()) {
    if (!value.is_null()) record[name] = value;
  }
  if (json_string(record, "type") != "Task") return;
  const Transcript::StepState state = state_of_record(record);
  job.transcript->update_step(id, json_integer(record, "order"), state, json_bool(record, "isBackground"));
  if (state == Transcript::StepState::running && state != before)
    job.run->events.append({.type = RunEvent::Type::step, .job = job.number, .name = json_string(record, "name")});
  if (state == Transcript::StepState::completed && json_member(record, "log").is_object())
    job.transcript->log_ended(id);
}

Json annotations_of(const Json& record) {
  Json annotations = Json::array();
  for (const Json& issue : json_array(record, "issues")) {
    const std::string type = to_lower(json_string(issue, "type"));
    const Json& data = json_object(issue, "data");
    Json annotation{{"level", type == "error" ? "failure" : type}, {"message", json_string(issue, "message")}};
    if (!json_string(data, "file").empty())
      annotation.update({{"path", json_string(data, "file")}, {"startLine", json_integer(data, "line")}});
    annotations.push_back(std::move(annotation));
  }
  return annotations;
}

/// The event and the timeline, as the run service's `completejob` would have them.
Json report_of(const Job& job, const Json& event) {
  std::multimap<std::int64_t, Json> steps;
  for (const auto& [id, record] : job.timeline->records) {
    if (json_string(record, "type") != "Task") continue;
    steps.emplace(json_integer(record, "order"), Json{{"external_id", id},
                                                      {"number", json_integer(record, "order")},
                                                      {"name", json_string(record, "name")},
                                                      {"conclusion", json_string(record, "result")},
                                                      {"is_background", json_bool(record, "isBackground")},
                                                      {"annotations", annotations_of(record)}});
  }
  const Json& url = json_member(json_object(event, "actionsEnvironment"), "url");
  Json report{{"conclusion", json_string(event, "result")},
              {"outputs", json_object(event, "outputs")},
              {"annotations", annotations_of(job.timeline->records[job.id])},
              {"environmentUrl", url.is_string() ? url.get<std::string>() : json_string(url, "lit")}};
  for (const auto& [order, step] : steps) report["stepResults"].push_back(step);
  return report;
}

class TimelineService {
 public:
  explicit TimelineService(const HubParts& hub) : hub_(hub) {}

  /// The first renewal is what takes the job.
  Reply renew_request(const Call& call) {
    const Json claims = hub_.identity.verify(TokenKind::runner, call.credential("Bearer"));
    const Runner* runner = hub_.runners.find_by_client(json_string(claims, "client_id"));
    if (runner == nullptr) throw pipelines_refusal(401, "UnauthorizedRequestException", "A runner's token is needed.");
    std::vector<std::shared_ptr<Job>> jobs = hub_.scheduler.jobs_on(runner->id);
    if (std::shared_ptr<Job> offered = hub_.scheduler.offered_to(runner->id)) jobs.push_back(std::move(offered));
    const auto found = std::ranges::find(jobs, parse_integer(call.part("request")).value_or(0), &Job::serial);
    if (found == jobs.end())
      throw pipelines_refusal(404, "TaskAgentJobNotFoundException", "The job has ended, or is another runner's.");
    const std::shared_ptr<Job>& job = *found;
    if (job->state == Job::State::offered) {
      job->timeline = std::make_shared<Timeline>();
      hub_.scheduler.start_job(job, *runner, feed_kind_of(call));
    }
    hub_.scheduler.renew_lock(*job);
    return json_reply({{"requestId", job->serial()},
                       {"lockedUntil", format_time(WallClock::now() + hub_.options.lock_time)},
                       {"reservedAgent", {{"id", runner->id}, {"name", runner->name}}}});
  }

  Reply update_records(const Call& call) {
    const std::shared_ptr<Job> job = job_of(call);
    const Json request = call.json();
    for (const Json& record : json_array(request, "value")) merge_record(*job, record);
    Scheduler::publish_lines(*job);
    return json_reply(request);
  }

  Reply read_timeline(const Call& call) {
    Json timeline{{"id", call.part("timeline")}, {"records", Json::array()}};
    for (const auto& [id, record] : job_of(call)->timeline->records) timeline["records"].push_back(record);
    return json_reply(timeline);
  }

  Reply feed(const Call& call) {
    take_feed_message(job_of(call), call.body);
    return empty_reply(204);
  }

  /// A path that comes again names the same log.
  Reply create_log(const Call& call) {
    std::vector<std::string>& logs = job_of(call)->timeline->logs;
    const std::string path = json_string(call.json(), "path");
    const std::string id = record_id(replace_all(path, "logs\\", ""));
    if (logs.size() >= max_records) throw bad_argument("The job has too many logs.");
    if (std::ranges::count(logs, id) == 0) logs.push_back(id);
    return json_reply({{"id", std::ranges::find(logs, id) - logs.begin() + 1}, {"path", path}});
  }

  Task<> append_log(Call* call) {
    job_of(*call);
    call->body = co_await call->exchange->read_body(max_page_bytes);
    Reply reply = store_page(*call);
    co_await call->exchange->reply(std::move(reply));
  }

  Reply attach(const Call& call) {
    const std::shared_ptr<Job> job = job_of(call);
    const bool is_summary = call.part("type") == "Checks.Step.Summary";
    const fs::path file =
        job->folder() / (is_summary ? fmt::format("steps/{}.md", record_id(call.part("name"))) : "diagnostics.zip");
    make_directories(file.parent_path());
    write_file(file, call.body, 0600);
    return json_reply({{"type", call.part("type")}, {"name", call.part("name")}});
  }

  Reply raise_event(const Call& call) {
    const std::shared_ptr<Job> job = job_of(call);
    const Json event = call.json();
    if (json_string(event, "name") != "JobCompleted" || json_string(event, "jobId") != job->id ||
        json_integer(event, "requestId") != job->serial())
      throw bad_argument("The event must be the JobCompleted of the token's job and its request.");
    take_job_report(hub_.scheduler, job, report_of(*job, event));
    return empty_reply(204);
  }

 private:
  std::shared_ptr<Job> job_of(const Call& call) const {
    const Json claims = hub_.identity.verify(TokenKind::job, call.credential("Bearer"));
    if (json_string(claims, "plan_id") != call.part("plan"))
      throw pipelines_refusal(401, "TaskOrchestrationPlanSecurityException", "A token of the plan is needed.");
    std::shared_ptr<Job> job = hub_.scheduler.find_job(json_string(claims, "job_id"));
    if (!job || !job->timeline)
      throw pipelines_refusal(404, "TaskOrchestrationPlanTerminatedException", "The job is not running.");
    return job;
  }

  Reply store_page(const Call& call) const {
    const std::shared_ptr<Job> job = job_of(call);
    const std::int64_t number = parse_integer(call.part("log")).value_or(0);
    if (number < 1 || number > std::ssize(job->timeline->logs)) throw bad_argument("No such log was created.");
    const std::string& id = job->timeline->logs[number - 1];
    const fs::path file = job->folder() / (id == job->id ? "job.log" : fmt::format("steps/{}.log", id));
    make_directories(file.parent_path());
    std::ofstream output(file, std::ios::binary | std::ios::app);
    if (!(output << strip_bom(call.body) << std::flush)) throw Error("cannot write to {}", file.string());
    if (id != job->id) job->transcript->log_grew(id, file, fs::file_size(file));
    Scheduler::publish_lines(*job);
    return json_reply({{"id", number}});
  }

  HubParts hub_;
};

}  // namespace

void add_timeline_service(Router& router, const HubParts& hub) {
  const auto service = std::make_shared<TimelineService>(hub);
  const std::string plan(plan_pattern);
  const std::string records = plan + "timelines/{timeline}/records";
  router.add("PATCH", "/pipelines/_apis/distributedtask/pools/{pool}/jobrequests/{request}", service,
             &TimelineService::renew_request);
  router.add("GET", plan + "timelines/{timeline}", service, &TimelineService::read_timeline);
  router.add("PATCH", records, service, &TimelineService::update_records);
  router.add("POST", records + "/{record}/feed", service, &TimelineService::feed);
  router.add("PUT", records + "/{record}/attachments/{type}/{name}", service, &TimelineService::attach);
  router.add("POST", plan + "logs", service, &TimelineService::create_log);
  router.add("POST", plan + "logs/{log}", service, &TimelineService::append_log);
  router.add("POST", plan + "events", service, &TimelineService::raise_event);
}

}  // namespace harrier::hub
