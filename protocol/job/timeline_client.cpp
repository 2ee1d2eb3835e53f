#include "protocol/job/timeline_client.hpp"

#include <set>

#include "base/text/json.hpp"

namespace harrier::protocol {
namespace {

class TimelineClient final : public Results {
 public:
  TimelineClient(PlanClient* plan, std::string runner_name) : plan_(*plan), runner_name_(std::move(runner_name)) {}

  Task<> update_steps(std::vector<StepReport> steps) override {
    const Mutex::Turn turn = co_await updating_.lock();
    Json records = Json::array();
    if (!on_server_.contains(plan_.ticket().job_id)) {
      records.push_back(plan_.job_record("inProgress"));
      records[0]["startTime"] = format_time(started_at_, 7);
    }
    for (const StepReport& step : steps) records.push_back(plan_.step_record(step));
    for (Json& record : records) {
      record["workerName"] = runner_name_;
      if (const std::string id = json_string(record, "id"); finished_logs_.contains(id))
        record["log"] = {{"id", logs_.at(id)}};
    }
    co_await plan_.update_records(records);
    for (const Json& record : records) on_server_.insert(json_string(record, "id"));
  }

  Task<> store_log_block(const LogBlock* block) override {
    const std::string record = record_of(block->step_id);
    if (!logs_.contains(record)) {
      Json log{{"path", "logs\\" + record}};
      Task<HttpResponse> creating = plan_.call("POST", logs_resource, {}, std::move(log), "create a log");
      const HttpResponse reply = co_await std::move(creating);
      const std::int64_t id = json_integer(try_parse_json(reply.body).value_or(Json()), "id", -1);
      if (id < 0) throw unusable_reply("create a log");
      logs_[record] = id;
    }
    if (block->text.size == 0) co_return;
    StringMap route{{"logId", std::to_string(logs_[record])}};
    Task<HttpResponse> appending =
        plan_.call("POST", logs_resource, std::move(route), {}, "store a log", block->text.whole());
    co_await std::move(appending);
  }

  Task<> finish_log(std::string step_id, std::uint64_t /*line_count*/) override {
    const Mutex::Turn turn = co_await updating_.lock();
    const std::string id = record_of(step_id);
    finished_logs_.insert(id);
    // A record that is yet to be sent takes its log along.
    if (!on_server_.contains(id)) co_return;
    Json records = Json::array({{{"id", id}, {"log", {{"id", logs_.at(id)}}}}});
    co_await plan_.update_records(std::move(records));
  }

  Task<> store_summary(std::string step_id, std::string markdown) override {
    return attach("Checks.Step.Summary", std::move(step_id), std::move(markdown));
  }

  Task<> store_diagnostics(std::string zip) override {
    return attach("DistributedTask.Core.DiagnosticLog", "diagnostics.zip", std::move(zip));
  }

 private:
  std::string record_of(const std::string& step_id) const { return step_id.empty() ? plan_.ticket().job_id : step_id; }

  Task<> attach(std::string type, std::string name, std::string bytes) {
    StringMap route{{"recordId", plan_.ticket().job_id}, {"type", type}, {"name", name}};
    Task<HttpResponse> putting =
        plan_.call("PUT", attachments_resource, std::move(route), {}, "store an attachment", std::move(bytes));
    co_await std::move(putting);
  }

  PlanClient& plan_;
  std::string runner_name_;
  WallTime started_at_ = WallClock::now();
  Mutex updating_;
  /// These are by record.
  std::set<std::string> on_server_;
  std::map<std::string, std::int64_t> logs_;
  std::set<std::string> finished_logs_;
};

}  // namespace

std::unique_ptr<Results> make_timeline_client(PlanClient* plan, std::string runner_name) {
  return std::make_unique<TimelineClient>(plan, std::move(runner_name));
}

}  // namespace harrier::protocol
