// What a runner reports while a job runs: steps, logs, summaries and the live feed.
#include <algorithm>

#include "base/text/json.hpp"
#include "hub/api/services.hpp"
#include "hub/runs/job_report.hpp"
#include "hub/store/blobs.hpp"

namespace harrier::hub {
namespace {

constexpr std::uint64_t max_log_bytes = std::uint64_t{16} << 30;
constexpr std::uint64_t max_summary_bytes = 1 << 20;
constexpr std::size_t max_feed_message_bytes = 8 << 20;
constexpr std::size_t max_blobs_per_job = 100'000;

/// It names a file, so it has to be a GUID.
std::string step_id_of(const Json& object, std::string_view field) {
  std::string id = to_lower(json_string(object, field));
  if (!is_guid(id)) {
    throw twirp_refusal(400, fmt::format("{} must be a GUID.", field));
  }
  return id;
}

Transcript::StepState state_of(const Json& step) {
  constexpr int in_progress = 3;
  constexpr int completed = 6;
  constexpr int skipped = 7;
  const std::int64_t status = json_integer(step, "status", -1);
  if (status < 0) throw twirp_refusal(400, "A step's status must be a number.");
  if (status != completed)
    return status == in_progress ? Transcript::StepState::running : Transcript::StepState::pending;
  return json_integer(step, "conclusion") == skipped ? Transcript::StepState::skipped
                                                     : Transcript::StepState::completed;
}

void take_step_log(const std::weak_ptr<Job>& owner, const std::string& step_id, const Blob& blob) {
  const std::shared_ptr<Job> job = owner.lock();
  if (!job || job->state != Job::State::running) return;
  job->transcript->log_grew(step_id, blob.file, blob.file_size);
  if (blob.type == Blob::Type::block || blob.sealed) job->transcript->log_ended(step_id);
  Scheduler::publish_lines(*job);
}

class ResultsService {
 public:
  explicit ResultsService(const HubParts& hub) : hub_(hub) {}

  Reply update_steps(const Call& call) {
    const Json request = call.json();
    const std::shared_ptr<Job> job = hub_.job_of(call, request);
    for (const Json& step : json_array(request, "steps")) {
      const Transcript::StepState state = state_of(step);
      job->transcript->update_step(step_id_of(step, "external_id"), json_integer(step, "number"), state,
                                   json_bool(step, "is_background"));
      if (state == Transcript::StepState::running) {
        job->run->events.append({.type = RunEvent::Type::step, .job = job->number, .name = json_string(step, "name")});
      }
    }
    Scheduler::publish_lines(*job);
    return json_reply({{"ok", true}});
  }

  Reply step_log_url(const Call& call) {
    const Json request = call.json();
    const std::shared_ptr<Job> job = hub_.job_of(call, request);
    const std::string step_id = step_id_of(request, "step_backend_id");
    Blob blob{.limit = max_log_bytes,
              .is_log = true,
              .on_change = std::bind_front(take_step_log, std::weak_ptr(job), step_id)};
    return url_reply(call, *job, "logs_url", fmt::format("steps/{}.log", step_id), std::move(blob));
  }

  Reply job_log_url(const Call& call) {
    return url_reply(call, *hub_.job_of(call, call.json()), "logs_url", "job.log",
                     {.limit = max_log_bytes, .is_log = true});
  }

  Reply summary_url(const Call& call) {
    const Json request = call.json();
    const std::shared_ptr<Job> job = hub_.job_of(call, request);
    const std::string name = fmt::format("steps/{}.md", step_id_of(request, "step_backend_id"));
    return url_reply(call, *job, "summary_url", name, {.limit = max_summary_bytes});
  }

  Reply diagnostics_url(const Call& call) {
    return url_reply(call, *hub_.job_of(call, call.json()), "diag_logs_url", "diagnostics.zip",
                     {.limit = max_log_bytes});
  }

  Reply step_log_metadata(const Call& call) {
    const Json request = call.json();
    const std::shared_ptr<Job> job = hub_.job_of(call, request);
    const std::string step_id = step_id_of(request, "step_backend_id");
    require_upload(*job, fmt::format("steps/{}.log", step_id));
    job->transcript->log_ended(step_id);
    Scheduler::publish_lines(*job);
    return json_reply({{"ok", true}});
  }

  Reply job_log_metadata(const Call& call) {
    require_upload(*hub_.job_of(call, call.json()), "job.log");
    return json_reply({{"ok", true}});
  }

  Reply summary_metadata(const Call& call) {
    const Json request = call.json();
    const std::shared_ptr<Job> job = hub_.job_of(call, request);
    require_upload(*job, fmt::format("steps/{}.md", step_id_of(request, "step_backend_id")));
    return json_reply({{"ok", true}});
  }

  Task<> feed(Call* call) {
    // A step may print nothing for as long as a job lasts.
    constexpr std::chrono::days patience{5};
    std::function<void(std::string_view)> on_message = std::bind_front(take_feed_message, hub_.job_of(*call));
    Task<bool> reading = race(call->exchange->read_websocket(max_feed_message_bytes, patience, std::move(on_message)),
                              wait_for_end(hub_.job_of(*call)));
    co_await std::move(reading);
  }

 private:
  static Task<> wait_for_end(std::shared_ptr<Job> job) {
    while (job->state != Job::State::finished) co_await job->changed.wait();
  }

  /// `name` is the file's path in the job's folder. The job keeps the blob that the first call for it brings.
  Reply url_reply(const Call& call, Job& job, std::string_view field, const std::string& name, Blob blob) const {
    if (job.blobs.size() >= max_blobs_per_job) throw twirp_refusal(400, "The job has too many logs.");
    std::shared_ptr<Blob>& kept = job.blobs[name];
    if (!kept) {
      blob.file = job.folder() / name;
      kept = hub_.blobs.create(std::move(blob));
    }
    return json_reply({{field, hub_.blobs.upload_url(call.origin(), *kept)},
                       {"blob_storage_type", "BLOB_STORAGE_TYPE_AZURE"},
                       {"soft_size_limit", std::to_string(kept->limit)}});
  }

  static void require_upload(const Job& job, const std::string& name) {
    const auto blob = job.blobs.find(name);
    if (blob == job.blobs.end() || blob->second->type == Blob::Type::absent) {
      throw twirp_refusal(404, "Nothing has been uploaded for this metadata.");
    }
  }

  HubParts hub_;
};

}  // namespace

void add_results_service(Router& router, const HubParts& hub) {
  const auto service = std::make_shared<ResultsService>(hub);
  const std::string receiver = "/twirp/results.services.receiver.Receiver/";
  router.add("POST", "/twirp/github.actions.results.api.v1.WorkflowStepUpdateService/WorkflowStepsUpdate", service,
             &ResultsService::update_steps);
  router.add("POST", receiver + "GetStepLogsSignedBlobURL", service, &ResultsService::step_log_url);
  router.add("POST", receiver + "CreateStepLogsMetadata", service, &ResultsService::step_log_metadata);
  router.add("POST", receiver + "GetJobLogsSignedBlobURL", service, &ResultsService::job_log_url);
  router.add("POST", receiver + "CreateJobLogsMetadata", service, &ResultsService::job_log_metadata);
  router.add("POST", receiver + "GetStepSummarySignedBlobURL", service, &ResultsService::summary_url);
  router.add("POST", receiver + "CreateStepSummaryMetadata", service, &ResultsService::summary_metadata);
  router.add("POST", receiver + "GetJobDiagLogsSignedBlobURL", service, &ResultsService::diagnostics_url);
  router.add("GET", "/_ws/ingest.sock", service, &ResultsService::feed);
}

}  // namespace harrier::hub
