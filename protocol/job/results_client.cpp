#include "protocol/job/results_client.hpp"

#include "base/crypto/crypto.hpp"
#include "base/net/url.hpp"
#include "base/text/json.hpp"
#include "protocol/job/run_service.hpp"

namespace harrier::protocol {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view receiver = "twirp/results.services.receiver.Receiver/";
/// Azure takes 4 MiB in one append, and 100 MiB from this version of its API on.
constexpr std::string_view large_append_version = "2022-11-02";
constexpr std::size_t largest_old_append = 4 << 20;
constexpr std::size_t largest_append = 48 * log_block_size;
/// GitHub signs a URL for an hour.
constexpr Duration signed_url_life = 30min;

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

  HttpRequest put(std::string_view operation, HttpHeaders azure_headers, const BodySource& body) const {
    constexpr std::uint64_t most_in_memory = 64 << 10;
    const Duration limit = 10min * std::max<std::uint64_t>(1, body.size / log_block_size);
    HttpRequest request{.method = "PUT", .url = url, .timeout = limit, .stall_timeout = 30s};
    if (body.size > most_in_memory) {
      request.long_body = body;
    } else if (body.size != 0) {
      request.body = body.whole();
    }
    if (!operation.empty()) {
      const auto [path, query] = split_once(url, "?").value_or(std::pair<std::string_view, std::string_view>(url, ""));
      request.url = fmt::format("{}?comp={}{}{}", path, operation, query.empty() ? "" : "&", query);
    }
    if (azure) {
      request.headers = std::move(azure_headers);
      // The older one is the first that can seal a blob; every later deployment takes it.
      const bool is_large = !operation.empty() && body.size > largest_old_append;
      request.headers.emplace_back("x-ms-version", is_large ? large_append_version : "2019-12-12");
      request.headers.emplace_back("Accept", "application/xml");
    }
    if (body.size != 0) request.headers.emplace_back("Content-Type", "application/octet-stream");
    return request;
  }

  HttpRequest create(std::string type, std::string content_type, const BodySource& body) const {
    return put("",
               {{"x-ms-blob-type", std::move(type)},
                {"x-ms-blob-content-type", std::move(content_type)},
                {"If-None-Match", "*"}},
               body);
  }

  /// With the position stated, a block whose reply was lost cannot be stored twice.
  HttpRequest append(std::uint64_t offset, const BodySource& body) const {
    return put("appendblock", {{"x-ms-blob-condition-appendpos", std::to_string(offset)}}, body);
  }
};

class ResultsClient final : public Results {
 public:
  ResultsClient(const Connection& connection, JobTicket ticket, bool is_distant)
      : service_(connection, fixed_credential("Bearer " + ticket.token)),
        storage_(connection, nullptr),
        ticket_(std::move(ticket)),
        is_distant_(is_distant) {}

  /// A log takes three calls in a row, so short steps leave many under way to a distant server.
  int calls_at_once() const override { return is_distant_ ? 64 : Results::calls_at_once(); }
  std::size_t largest_block() const override { return is_azure_ && !refuses_large_ ? largest_append : log_block_size; }

  Task<> update_steps(std::vector<StepReport> steps) override {
    Json body = {{"change_order", ++change_order_}, {"steps", Json::array()}};
    for (const StepReport& step : steps) body["steps"].push_back(step_update(step));
    return notify(
        request("twirp/github.actions.results.api.v1.WorkflowStepUpdateService/", "WorkflowStepsUpdate", "", body),
        "update the steps");
  }

  Task<> expect_log(std::string step_id) override { co_await blob_for(std::move(step_id)); }

  Task<> store_log_block(const LogBlock* block) override {
    Blob blob = co_await blob_for(block->step_id);
    try {
      co_await put_block(std::move(blob), block);
    } catch (const ServiceError&) {
      places_[block->step_id].blob.reset();
      // A proxy may take less than Azure does, and may say so in any way.
      refuses_large_ = refuses_large_ || block->text.size > largest_old_append;
      throw;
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
    HttpRequest creation =
        blob_of(signed_url, "summary_url").create("BlockBlob", "", BodySource::of(std::move(markdown)));
    co_await put_once(std::move(creation));
    HttpRequest finishing = request(receiver, "CreateStepSummaryMetadata", step_id,
                                    {{"size", size}, {"uploaded_at", format_time(WallClock::now())}});
    co_await notify(std::move(finishing), "finish a step summary");
  }

  Task<> store_diagnostics(std::string zip) override {
    HttpRequest signing = request(receiver, "GetJobDiagLogsSignedBlobURL", "", {});
    Task<Json> asking = service_.call_json(std::move(signing), "store the diagnostic log", {}, "diag_logs_url");
    const Json signed_url = co_await std::move(asking);
    HttpRequest creation = blob_of(signed_url, "diag_logs_url").create("BlockBlob", "", BodySource::of(std::move(zip)));
    co_await put_once(std::move(creation));
  }

 private:
  struct LogPlace {
    Mutex signing;
    std::optional<Blob> blob;
    SteadyClock::time_point signed_at;
  };

  Task<Blob> blob_for(std::string step_id) {
    LogPlace& place = places_[step_id];
    const Mutex::Turn turn = co_await place.signing.lock();
    if (!place.blob || elapsed_since(place.signed_at) > signed_url_life) {
      HttpRequest signing =
          request(receiver, step_id.empty() ? "GetJobLogsSignedBlobURL" : "GetStepLogsSignedBlobURL", step_id, {});
      Task<Json> asking = service_.call_json(std::move(signing), "store a log", {}, "logs_url");
      const Json reply = co_await std::move(asking);
      place.blob = blob_of(reply, "logs_url");
      place.signed_at = SteadyClock::now();
      is_azure_ = place.blob->azure;
    }
    co_return place.blob.value();
  }

  Task<> put_block(Blob blob, const LogBlock* block) {
    if (block->offset == 0) {
      HttpRequest creation = block->last ? blob.create("BlockBlob", "text/plain", block->text)
                                         : blob.create("AppendBlob", "text/plain", {});
      co_await put_once(std::move(creation));
      if (block->last) co_return;
    }
    const std::uint64_t size = block->text.size;
    const std::uint64_t piece = refuses_large_ && size > largest_old_append ? log_block_size : size;
    for (std::uint64_t at = 0; at < size; at += piece) {
      HttpRequest append = blob.append(block->offset + at, block->text.part(at, std::min(piece, size - at)));
      co_await put_once(std::move(append));
    }
    if (block->last) {
      HttpRequest seal = blob.put("seal", {}, {});
      co_await put_once(std::move(seal));
    }
  }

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
  bool is_distant_;
  bool is_azure_ = false;
  bool refuses_large_ = false;
  std::map<std::string, LogPlace> places_;
  std::string correlation_id_ = make_uuid();
  std::int64_t change_order_ = 0;
};

}  // namespace

std::unique_ptr<Results> make_results_client(const Connection& connection, const JobTicket& ticket, bool is_distant) {
  return std::make_unique<ResultsClient>(connection, ticket, is_distant);
}

std::string feed_message(const std::string& step_id, std::uint64_t start_line, const std::vector<std::string>& lines) {
  return dump_json({{"value", lines}, {"stepId", step_id}, {"startLine", start_line}, {"count", lines.size()}});
}

}  // namespace harrier::protocol
