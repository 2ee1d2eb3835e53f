#include "hub/runs/job_report.hpp"

#include <array>

#include "base/log.hpp"
#include "base/text/json.hpp"
#include "hub/runs/job_message.hpp"

namespace harrier::hub {
namespace {

/// Longer than any job, since it cannot be renewed.
constexpr std::chrono::days job_token_time{6};

planner::Conclusion conclusion_of(const std::string& name) {
  constexpr std::array<std::pair<std::string_view, planner::Conclusion>, 6> known{{
      {"succeeded", planner::Conclusion::success},
      {"succeededWithIssues", planner::Conclusion::success},
      {"failed", planner::Conclusion::failure},
      {"canceled", planner::Conclusion::cancelled},
      {"skipped", planner::Conclusion::skipped},
      {"abandoned", planner::Conclusion::failure},
  }};
  for (const auto& [wire_name, conclusion] : known) {
    if (iequals(name, wire_name)) return conclusion;
  }
  throw rest_refusal(400, fmt::format("'{}' is not a job's conclusion.", name));
}

Json job_token_claims(const Job& job) {
  const std::string ids = fmt::format("{}:{}", job.run->plan_id, job.id);
  const Json cache_scope{{"Scope", job.run->ref}, {"Permission", 3}};
  return {{"job_id", job.id},
          {"plan_id", job.run->plan_id},
          {"orch_id", orchestration_id(*job.plan, job.run->plan_id)},
          {"scp", fmt::format("Actions.Results:{0} Actions.Runner:{0} Actions.UploadArtifacts:{0}", ids)},
          {"ac", dump_json(Json::array({cache_scope}))}};
}

/// What the log cannot say: why the hub cancelled the job, or why the runner failed it outside any step.
std::string last_words(const Job& job, const Json& request, planner::Conclusion conclusion) {
  if (conclusion == planner::Conclusion::cancelled && job.cancellation) return job.cancellation->reason;
  std::vector<std::string> messages;
  for (const Json& annotation : json_array(request, "annotations")) {
    if (json_string(annotation, "level") == "failure") messages.push_back(json_string(annotation, "message"));
  }
  return conclusion == planner::Conclusion::failure ? join(messages, "\n") : std::string();
}

void keep_result(const Job& job, const Json& request) {
  try {
    make_directories(job.folder());
    write_record(job.folder() / "result.json", {{"name", job.plan->display_name},
                                                {"conclusion", json_string(request, "conclusion")},
                                                {"outputs", json_object(request, "outputs")},
                                                {"steps", json_array(request, "stepResults")},
                                                {"annotations", json_array(request, "annotations")},
                                                {"environment_url", json_string(request, "environmentUrl")}});
  } catch (const Error& failure) {
    log_warning("{}", failure.what());
  }
}

}  // namespace

std::string message_for(const HubParts& hub, const Job& job, const Runner& runner, const Call& call) {
  return encode_job_message(*job.plan,
                            {.plan_id = job.run->plan_id,
                             .job_id = job.id,
                             .check_run_id = job.serial(),
                             .origin = call.origin(),
                             .job_token = hub.identity.issue(TokenKind::job, job_token_claims(job), job_token_time),
                             .github_token = job.run->github_token,
                             .token_secret = job.run->token_secret,
                             .runner_group = hub.runners.group_of(runner),
                             .is_legacy = hub.options.legacy,
                             .features = hub.options.features});
}

Transcript::Feed feed_kind_of(const Call& call) {
  return contains(to_lower(call.header("User-Agent")), "harrier") ? Transcript::Feed::exact
                                                                  : Transcript::Feed::with_holes;
}

bool is_guid(std::string_view text) {
  return text.size() == 36 && text.find_first_not_of("0123456789abcdefABCDEF-") == std::string_view::npos;
}

void take_feed_message(const std::shared_ptr<Job>& job, std::string_view text) {
  if (job->state != Job::State::running) return;
  const Json message = parse_json(text, "a message of the live feed");
  const std::string step_id = to_lower(json_string(message, "stepId"));
  if (!is_guid(step_id)) throw rest_refusal(400, "stepId must be a GUID.");
  job->transcript->add_feed_lines(step_id, json_integer(message, "startLine"), json_strings(message, "value"));
  Scheduler::publish_lines(*job);
}

void take_job_report(Scheduler& scheduler, const std::shared_ptr<Job>& job, const Json& report) {
  const planner::Conclusion conclusion = conclusion_of(json_string(report, "conclusion"));
  for (const Json& step : json_array(report, "stepResults")) {
    job->transcript->update_step(to_lower(json_string(step, "external_id")), json_integer(step, "number"),
                                 Transcript::StepState::completed, json_bool(step, "is_background"));
  }
  StringMap outputs;
  for (const auto& [name, output] : json_object(report, "outputs").items())
    outputs[name] = json_string(output, "value");
  keep_result(*job, report);
  scheduler.finish_job(job, conclusion, outputs, last_words(*job, report, conclusion));
}

}  // namespace harrier::hub
