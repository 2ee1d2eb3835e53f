#include "protocol/job/results_client.hpp"

#include "base/crypto/crypto.hpp"
#include "base/net/url.hpp"
#include "base/text/json.hpp"
#include "protocol/job/run_service.hpp"

namespace harrier::protocol {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view receiver = "twirp/results.services.receiver.Receiver/";

Json time_or_null(const std::optional<WallTime>& time) {
  return time ? Json(format_time(*time)) : Json();
}

int conclusion_number(Conclusion conclusion) {
  switch (conclusion) {
    case Conclusion::succeeded: return 2;
    case Conclusion::failed: return 3;
    case Conclusion::canceled: return 4;
    case Conclusion::skipped: return 7;
    case Conclusion::abandoned: break;
  }
  return 0;
}

Json step_update(const StepReport& step) {
  constexpr int in_progress = 3, pending = 5, completed = 6;
  Json fields = {{"external_id", step.id},
                 {"number", step.number},
                 {"name", step.name},
                 {"status", step.completed_at ? completed
                            : step.started_at ? in_progress
                                              : pending},
                 {"started_at", time_or_null(step.started_at)},
                 {"completed_at", time_or_null(step.completed_at)},
                 {"conclusion", step.completed_at ? conclusion_number(step.conclusion) : 0}};
  add_background_fields(step, fields);
  if (!step.parallel_group.empty()) fields["parallel_group_id"] = step.parallel_group;
  return fields;
}

/// A signed URL, and the requests that Azure's client library makes to one.
struct Blob {
  std::string url;
  bool azure = false;

  HttpRequest put(std::string_view operation, HttpHeaders azure_headers, std::string body) const {
    HttpRequest request{.method = "PUT", .url = url, .body = std::move(body), .timeout = 10min, .stall_timeout = 30s};
    if (!operation.empty()) {
      const auto [path, query] = split_once(url, "?").value_or(std::pair<std::string_view, std::string_view>(url, ""));
      request.url = fmt::format("{}?comp={}{}{}", path, operation, query.empty() ? "" : "&", query);
    }
    if (azure) {
      request.headers = std::move(azure_headers);
      // The first version of the API that can seal a blob; every later deployment takes it.
      request.headers.emplace_back("x-ms-version", "2019-12-12");
      request.headers.emplace_back("Accept", "application/xml");
    }
    if (!request.body.empty()) request.headers.emplace_back("Content-Type", "application/octet-stream");
    return request;
  }

  HttpRequest create(std::string type, std::string content_type, std::string body) const {
    return put("",
               {{"x-ms-blob-type", std::move(type)},
                {"x-ms-blob-content-type", std::move(content_type)},
                {"If-None-Match", "*"}},
               std::move(body));
  }
};

class ResultsClient final : public Results {
 public:
  ResultsClient(const Connection& connection, JobTicket ticket)
      : service_(connection, fixed_credential("Bearer " + ticket.token)),
        storage_(connection, nullptr),
        ticket_(std::move(ticket)) {}

  Task<> update_steps(std::vector<StepReport> steps) override {
    Json body = {{"change_order", ++change_order_}, {"steps", Json::array()}};
    for (const StepReport& step : steps) body["steps"].push_back(step_update(step));
    return notify(
        request("twirp/github.actions.results.api.v1.WorkflowStepUpdateService/", "WorkflowStepsUpdate", "", body),
        "update the steps");
  }

  Task<> store_log_block(const LogBlock* block) override {
    HttpRequest signing = request(
        receiver, block->step_id.empty() ? "GetJobLogsSignedBlobURL" : "GetStepLogsSignedBlobURL", block->step_id, {});
    Task<Json> asking = service_.call_json(std::move(signing), "store a log", {}, "logs_url");
    const Json signed_url = co_await std::move(asking);
    const Blob blob = blob_of(signed_url, "logs_url");
    if (block->offset == 0) {
      HttpRequest creation = block->last ? blob.create("BlockBlob", "text/plain", block->bytes)
                                         : blob.create("AppendBlob", "text/plain", "");
      co_await put_once(std::move(creation));
      if (block->last) co_return;
    }
    if (!block->bytes.empty()) {
      // With the position stated, a block whose reply was lost cannot be stored twice.
      HttpRequest append =
          blob.put("appendblock", {{"x-ms-blob-condition-appendpos", std::to_string(block->offset)}}, block->bytes);
      co_await put_once(std::move(append));
    }
    if (block->last) {
      HttpRequest seal = blob.put("seal", {}, "");
      co_await put_once(std::move(seal));
    }
  }

  Task<> finish_log(std::string step_id, std::uint64_t line_count) override {
    return notify(request(receiver, step_id.empty() ? "CreateJobLogsMetadata" : "CreateStepLogsMetadata", step_id,
                          {{"uploaded_at", format_time(WallClock::now())}, {"line_count", line_count}}),
                  "finish a log");
  }

  Task<> store_summary(std::string step_id, std::string markdown) override {
    HttpRequest signing = request(receiver, "GetStepSummarySignedBlobURL", step_id, {});
    Task<Json> asking = service_.call_json(std::move(signing), "store a step summary", {}, "summary_url");
    const Json signed_url = co_await std::move(asking);
    const std::int64_t size = std::ssize(markdown);
    if (const std::int64_t limit = json_integer(signed_url, "soft_size_limit", size); size > limit) {
      throw ServiceError(ServiceError::Kind::rejected,
                         fmt::format("the step summary has {} bytes, and the server takes {}", size, limit));
    }
    HttpRequest creation = blob_of(signed_url, "summary_url").create("BlockBlob", "", std::move(markdown));
    co_await put_once(std::move(creation));
    HttpRequest finishing = request(receiver, "CreateStepSummaryMetadata", step_id,
                                    {{"size", size}, {"uploaded_at", format_time(WallClock::now())}});
    co_await notify(std::move(finishing), "finish a step summary");
  }

  Task<> store_diagnostics(std::string zip) override {
    HttpRequest signing = request(receiver, "GetJobDiagLogsSignedBlobURL", "", {});
    Task<Json> asking = service_.call_json(std::move(signing), "store the diagnostic log", {}, "diag_logs_url");
    const Json signed_url = co_await std::move(asking);
    HttpRequest creation = blob_of(signed_url, "diag_logs_url").create("BlockBlob", "", std::move(zip));
    co_await put_once(std::move(creation));
  }

 private:
  static Blob blob_of(const Json& reply, std::string_view member) {
    return {json_string(reply, member), json_string(reply, "blob_storage_type") == "BLOB_STORAGE_TYPE_AZURE"};
  }

  HttpRequest request(std::string_view service, std::string_view method, const std::string& step_id, Json body) const {
    body["workflow_run_backend_id"] = ticket_.plan_id;
    body["workflow_job_run_backend_id"] = ticket_.job_id;
    if (!step_id.empty()) body["step_backend_id"] = step_id;
    HttpRequest result =
        json_request("POST", resolve_url(ticket_.results_url, fmt::format("{}{}", service, method)), body);
    result.headers.emplace_back("X-Actions-Session", correlation_id_);
    return result;
  }

  Task<> notify(HttpRequest call, std::string attempt) const {
    const Json reply = co_await service_.call_json(std::move(call), attempt);
    if (!json_bool(reply, "ok")) throw ServiceError(ServiceError::Kind::rejected, "the server declined to " + attempt);
  }

  /// Succeeds also when an earlier attempt has done the same.
  Task<> put_once(HttpRequest put) const {
    const HttpResponse reply = co_await storage_.send(std::move(put), "upload to blob storage");
    if (reply.ok()) co_return;
    const std::string reason = reply.header("x-ms-error-code") + reply.body;
    for (const char* done : {"BlobAlreadyExists", "AppendPositionConditionNotMet", "BlobIsSealed"}) {
      if (contains(reason, done)) co_return;
    }
    throw error_from_reply(reply, "upload to blob storage");
  }

  ServiceClient service_;
  ServiceClient storage_;
  JobTicket ticket_;
  std::string correlation_id_ = make_uuid();
  std::int64_t change_order_ = 0;
};

}  // namespace

std::unique_ptr<Results> make_results_client(const Connection& connection, const JobTicket& ticket) {
  return std::make_unique<ResultsClient>(connection, ticket);
}

std::string feed_message(const std::string& step_id, std::uint64_t start_line, const std::vector<std::string>& lines) {
  return dump_json({{"value", lines}, {"stepId", step_id}, {"startLine", start_line}, {"count", lines.size()}});
}

}  // namespace harrier::protocol
