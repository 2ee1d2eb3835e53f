// The part of GitHub's REST API with which an action finds and cancels earlier runs. It knows only those in progress.
#include "base/crypto/crypto.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "hub/api/services.hpp"

namespace harrier::hub {
namespace {

std::int64_t workflow_id_of(const Run& run) {
  return std::stoll(hex_encode(sha256(run.workflow)).substr(0, 8), nullptr, 16);
}

std::string branch_of(const Run& run) {
  constexpr std::string_view prefix = "refs/heads/";
  return run.ref.starts_with(prefix) ? run.ref.substr(prefix.size()) : run.ref;
}

Json describe_run(const Run& run, const std::string& origin) {
  return {{"id", run.id},
          {"workflow_id", workflow_id_of(run)},
          {"path", run.workflow},
          {"head_branch", branch_of(run)},
          {"head_sha", run.sha},
          {"head_repository", {{"id", 1}, {"full_name", run.repository}}},
          {"status", "in_progress"},
          {"created_at", format_time(run.created_at, 3)},
          {"html_url", fmt::format("{}/{}/actions/runs/{}", origin, run.repository, run.id)}};
}

class WorkflowRunsApi {
 public:
  explicit WorkflowRunsApi(const HubParts& hub) : hub_(hub) {}

  Reply get(const Call& call) { return json_reply(describe_run(*named_run(call), call.origin())); }

  Reply list(const Call& call) {
    const std::string repository = allowed_repository(call);
    const std::string& workflow = call.part("workflow");
    const std::string branch = call.query("branch");
    Json runs = Json::array();
    for (const auto& [key, run] : hub_.scheduler.runs()) {
      const bool is_its =
          workflow == std::to_string(workflow_id_of(*run)) || fs::path(run->workflow).filename() == workflow;
      if (is_its && iequals(run->repository, repository) && (branch.empty() || branch == branch_of(*run)))
        runs.insert(runs.begin(), describe_run(*run, call.origin()));
    }
    return json_reply({{"total_count", runs.size()}, {"workflow_runs", runs}});
  }

  Reply cancel(const Call& call) {
    hub_.scheduler.cancel_run(*named_run(call), false);
    return json_reply(Json::object(), 202);
  }

 private:
  /// A job's token is for its own repository.
  std::string allowed_repository(const Call& call) const {
    std::string repository = call.part("owner") + '/' + call.part("repo");
    const std::shared_ptr<Run> caller = hub_.run_of(call);
    if (caller && !iequals(caller->repository, repository)) throw rest_refusal(404, "Not Found");
    return repository;
  }

  std::shared_ptr<Run> named_run(const Call& call) const {
    const std::string repository = allowed_repository(call);
    std::shared_ptr<Run> run = hub_.scheduler.find_run(parse_integer(call.part("run")).value_or(0));
    if (!run || !iequals(run->repository, repository)) throw rest_refusal(404, "Not Found: no such run is in progress");
    return run;
  }

  HubParts hub_;
};

}  // namespace

void add_workflow_runs_api(Router& router, const HubParts& hub) {
  const auto api = std::make_shared<WorkflowRunsApi>(hub);
  const std::string rest = "/api/v3/repos/{owner}/{repo}/actions/";
  router.add("GET", rest + "runs/{run}", api, &WorkflowRunsApi::get);
  router.add("POST", rest + "runs/{run}/cancel", api, &WorkflowRunsApi::cancel);
  router.add("GET", rest + "workflows/{workflow}/runs", api, &WorkflowRunsApi::list);
}

}  // namespace harrier::hub
