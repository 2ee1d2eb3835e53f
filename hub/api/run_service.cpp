// A job's life on a runner: acquire, renew, complete.
#include "base/text/json.hpp"
#include "hub/api/services.hpp"
#include "hub/runs/job_report.hpp"

namespace harrier::hub {
namespace {

Refusal run_refusal(int status, const std::string& message) {
  return Refusal(
      json_reply({{"source", "actions-run-service"}, {"statusCode", status}, {"errorMessage", message}}, status));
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
    if (!hub_.scheduler.may_take(*runner, *job)) {
      throw run_refusal(422, "The job is not for this runner.");
    }
    Reply reply = json_reply(nullptr);
    reply.body = message_for(hub_, *job, *runner, call);
    hub_.scheduler.start_job(job, *runner, feed_kind_of(call));
    return reply;
  }

  Reply renew(const Call& call) {
    hub_.scheduler.renew_lock(*job_of(call, call.json()));
    return json_reply({{"lockedUntil", format_time(WallClock::now() + hub_.options.lock_time)}});
  }

  Reply complete(const Call& call) {
    const Json request = call.json();
    take_job_report(hub_.scheduler, job_of(call, request), request);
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
    if (!job || job->state != Job::State::running)
      throw run_refusal(404, "The job has ended, or its lock has expired.");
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
