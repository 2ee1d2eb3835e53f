// A job's life on a runner: acquire, renew, complete.
#include <array>

#include "base/json.hpp"
#include "base/log.hpp"
#include "hub/job_message.hpp"
#include "hub/services.hpp"

namespace harrier::hub {
namespace {

/// Longer than any job, since it cannot be renewed.
constexpr std::chrono::days job_token_time{6};

Refusal run_refusal(int status, const std::string& message) {
  return Refusal(
      json_reply({{"source", "actions-run-service"}, {"statusCode", status}, {"errorMessage", message}}, status));
}

Conclusion conclusion_of(const std::string& name) {
  constexpr std::array<std::pair<std::string_view, Conclusion>, 6> known{{
      {"succeeded", Conclusion::success},
      {"succeededWithIssues", Conclusion::success},
      {"failed", Conclusion::failure},
      {"canceled", Conclusion::cancelled},
      {"skipped", Conclusion::skipped},
      {"abandoned", Conclusion::failure},
  }};
  for (const auto& [wire_name, conclusion] : known) {
    if (iequals(name, wire_name)) return conclusion;
  }
  throw run_refusal(400, fmt::format("'{}' is not a job's conclusion.", name));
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
std::string last_words(const Job& job, const Json& request, Conclusion conclusion) {
  if (conclusion == Conclusion::cancelled && job.cancellation) return job.cancellation->reason;
  std::vector<std::string> messages;
  for (const Json& annotation : json_array(request, "annotations")) {
    if (json_string(annotation, "level") == "failure") messages.push_back(json_string(annotation, "message"));
  }
  return conclusion == Conclusion::failure ? join(messages, "\n") : std::string();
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

class RunService {
 public:
  explicit RunService(const HubParts& hub) : hub_(hub) {}

  Reply acquire(const Call& call) {
    const Json claims = hub_.identity.verify(TokenKind::runner, call.credential("Bearer"));
    const Runner* runner = hub_.runners.find_by_client(json_string(claims, "client_id"));
    if (runner == nullptr) throw run_refusal(401, "This call needs a runner's token that has not expired.");
    const std::shared_ptr<Job> job = hub_.scheduler.find_job(json_string(call.json(), "jobMessageId"));
    if (!job) throw run_refusal(404, "The job was not found.");
    if (job->state == Job::State::running) throw run_refusal(409, "The job has already been acquired.");
    if (!hub_.runners.matches(*runner, job->plan->labels, job->plan->runner_group)) {
      throw run_refusal(422, "The job is not for this runner.");
    }
    Reply reply = json_reply(nullptr);
    reply.body = encode_job_message(
        *job->plan, {.plan_id = job->run->plan_id,
                     .job_id = job->id,
                     .check_run_id = job->run->id * ids_per_run + job->number,
                     .origin = call.origin(),
                     .job_token = hub_.identity.issue(TokenKind::job, job_token_claims(*job), job_token_time),
                     .github_token = job->run->github_token,
                     .token_secret = job->run->token_secret,
                     .runner_group = hub_.runners.group_of(*runner)});
    const bool is_harrier = contains(to_lower(call.header("User-Agent")), "harrier");
    hub_.scheduler.start_job(job, *runner, is_harrier ? Transcript::Feed::exact : Transcript::Feed::with_holes);
    return reply;
  }

  Reply renew(const Call& call) {
    job_of(call, call.json())->locked_until = SteadyClock::now() + hub_.options.lock_time;
    return json_reply({{"lockedUntil", format_time(WallClock::now() + hub_.options.lock_time)}});
  }

  Reply complete(const Call& call) {
    const Json request = call.json();
    const std::shared_ptr<Job> job = job_of(call, request);
    const Conclusion conclusion = conclusion_of(json_string(request, "conclusion"));
    for (const Json& step : json_array(request, "stepResults")) {
      job->transcript->update_step(to_lower(json_string(step, "external_id")), json_integer(step, "number"),
                                   Transcript::StepState::completed, json_bool(step, "is_background"));
    }
    StringMap outputs;
    for (const auto& [name, output] : json_object(request, "outputs").items())
      outputs[name] = json_string(output, "value");
    keep_result(*job, request);
    hub_.scheduler.finish_job(job, conclusion, outputs, last_words(*job, request, conclusion));
    return empty_reply(204);
  }

 private:
  std::shared_ptr<Job> job_of(const Call& call, const Json& request) const {
    const Json claims = hub_.identity.verify(TokenKind::job, call.credential("Bearer"));
    if (claims.is_null() || json_string(claims, "job_id") != json_string(request, "jobId") ||
        json_string(claims, "plan_id") != json_string(request, "planId")) {
      throw run_refusal(401, "This call needs the token of the job that it names.");
    }
    std::shared_ptr<Job> job = hub_.scheduler.find_job(json_string(claims, "job_id"));
    if (!job) throw run_refusal(404, "The job has ended, or its lock has expired.");
    return job;
  }

  HubParts hub_;
};

}  // namespace

void add_run_service(Router& router, const HubParts& hub) {
  const auto service = std::make_shared<RunService>(hub);
  router.add("POST", "/run/acquirejob", service, &RunService::acquire);
  router.add("POST", "/run/renewjob", service, &RunService::renew);
  router.add("POST", "/run/completejob", service, &RunService::complete);
}

}  // namespace harrier::hub
