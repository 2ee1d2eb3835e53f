// What a workflow's author, the server and a step write.
#include "base/text/json.hpp"
#include "base/text/unicode.hpp"
#include "hub/runs/job_message.hpp"
#include "planner/job_list.hpp"
#include "protocol/job/job_message.hpp"
#include "protocol/runner/session.hpp"
#include "tests/fuzz/targets.hpp"
#include "worker/commands/file_commands.hpp"
#include "worker/commands/workflow_commands.hpp"
#include "worker/log/line_splitter.hpp"
#include "workflow/action_manifest.hpp"

namespace harrier::fuzz {
namespace {

const workflow::Scope& sample_scope() {
  static const workflow::Value value =
      workflow::from_json(R"({"ref": "refs/heads/main", "repository": "acme/app", "n": 1.5, "event": {},
                              "list": [{"a": 1}, {"a": [true, null]}, "é"]})");
  static const workflow::Scope scope{.contexts = {{"github", value}, {"matrix", value}, {"env", value}}};
  return scope;
}

/// Any file that is called is the input again.
class SameFile final : public planner::WorkflowSource {
 public:
  explicit SameFile(std::string_view bytes) : bytes_(bytes) {}
  std::optional<planner::WorkflowFile> read(const planner::WorkflowLocation&) override {
    return planner::WorkflowFile{bytes_};
  }

 private:
  std::string bytes_;
};

void check_message_of(const planner::PlannedJob& job) {
  const hub::JobGrant grant{.plan_id = "plan", .job_id = "job", .origin = "https://127.0.0.1", .job_token = "token"};
  try {
    protocol::read_job_message(parse_json(hub::encode_job_message(job, grant), "the job message"));
  } catch (const Error& error) {
    require(false, fmt::format("a runner can read each job that was planned ({})", error.what()).c_str());
  }
}

void evaluate_or_refuse(const workflow::Token& token) {
  try {
    workflow::display_text(token);
    workflow::evaluate(token, sample_scope());
  } catch (const workflow::TemplateError& error) {
    require(!error.problems().empty(), "a refusal names a problem");
  }
}

}  // namespace

void expression(std::string_view input) {
  const std::string text = repair_utf8(input);
  const workflow::Value value = workflow::evaluate_expression(text, sample_scope());
  require(is_valid_utf8(workflow::to_json(value)), "valid text gives valid text");
}

void workflow_file(std::string_view input) {
  SameFile source(input);
  const planner::RunRequest request{.workflow = planner::load_workflow(".github/workflows/ci.yml", input, source),
                                    .github = sample_scope().contexts.at("github")};
  planner::list_jobs(request);
  planner::Planner planner;
  planner.submit(request);
  bool has_finished = false;
  for (auto actions = planner.take_actions(); !actions.empty(); actions = planner.take_actions()) {
    for (const planner::PlannerAction& action : actions) {
      has_finished = has_finished || std::holds_alternative<planner::RunFinished>(action);
      const auto* start = std::get_if<planner::StartJob>(&action);
      if (start == nullptr) continue;
      if (start->key < 4) check_message_of(*start->job);
      planner.job_finished(start->key,
                           start->key % 5 == 0 ? planner::Conclusion::failure : planner::Conclusion::success,
                           {{"list", "[1, 2]"}});
    }
  }
  require(has_finished, "a run ends when its jobs do");
}

void action_file(std::string_view input) {
  for (const workflow::ActionInput& each : workflow::parse_action_manifest(input, "action.yml").inputs)
    evaluate_or_refuse(each.default_value);
}

void job_message(std::string_view input) {
  for (const char* type : {"RunnerJobRequest", "JobCancellation"}) protocol::parse_message(type, input);
  const protocol::JobMessage job = protocol::read_job_message(parse_json(input, "the job message"));
  for (const workflow::Token& token : {job.container, job.services, job.outputs}) evaluate_or_refuse(token);
  for (const workflow::Step& step : job.steps) {
    evaluate_or_refuse(step.inputs);
    evaluate_or_refuse(step.display_name);
  }
}

void commands(std::string_view input) {
  worker::Masker masker;
  std::vector<std::string> secrets;
  worker::LineSplitter splitter(&masker, [&](std::string_view line) {
    const std::string masked = masker.mask(line);
    require(is_valid_utf8(masked), "a log is valid text");
    for (const std::string& secret : secrets) require(!contains(masked, secret), "a secret is masked");
    const auto command = worker::parse_workflow_command(line, [](const std::string&) { return true; });
    if (!command) return;
    worker::annotation_of(*command, "/work");
    if (command->name != "add-mask" || command->data.empty() || contains(command->data, "*")) return;
    masker.add_secret(secrets.emplace_back(command->data));
  });
  const std::size_t chunk = 1 + input.size() % 61;
  for (std::size_t at = 0; at < input.size(); at += chunk) splitter.add(input.substr(at, chunk));
  splitter.finish();
  worker::read_pairs(input, [](std::string_view name, std::string_view) {
    require(!contains(name, "\n"), "a variable's name is one line");
  });
}

}  // namespace harrier::fuzz
