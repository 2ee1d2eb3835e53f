// The hub's own API, through which `harrier run` submits, follows and cancels a run.
#include <set>

#include "base/crypto/crypto.hpp"
#include "base/text/json.hpp"
#include "hub/api/services.hpp"
#include "hub/runs/github_context.hpp"
#include "hub/store/repositories.hpp"

namespace harrier::hub {
namespace {

constexpr std::size_t max_submission_bytes = 96 << 20;
constexpr std::size_t max_page_bytes = 1 << 20;
constexpr std::size_t max_called_files = 60;

/// Serves the loader, which cannot wait, from what has been fetched, and notes what else it asks for.
class FetchedWorkflows : public planner::WorkflowSource {
 public:
  std::optional<planner::WorkflowFile> read(const planner::WorkflowLocation& location) override {
    if (const auto found = files.find(location); found != files.end()) return found->second;
    if (!location.repository.empty()) missing.insert(location);
    return std::nullopt;
  }

  std::map<planner::WorkflowLocation, planner::WorkflowFile> files;
  std::set<planner::WorkflowLocation> missing;
};

Task<planner::WorkflowFile> fetch_workflow(Repositories* repositories, std::shared_ptr<Run> run,
                                           planner::WorkflowLocation location) {
  try {
    const Commit commit = co_await repositories->resolve(run, location.repository, location.ref);
    Task<CommandOutput> reading =
        Git::in(commit.git_folder).attempt("cat-file", "blob", commit.sha + ':' + location.path);
    CommandOutput output = co_await std::move(reading);
    if (output.exit_code != 0) throw Error("that commit has no such file");
    planner::WorkflowFile file{.bytes = std::move(output.out), .sha = commit.sha};
    co_return file;
  } catch (const Error& failure) {
    throw UsageError("cannot read the called workflow {}: {}", location.name(), failure.what());
  }
}

Task<std::shared_ptr<const planner::LoadedWorkflow>> load(Repositories* repositories, std::shared_ptr<Run> run,
                                                          const Submission* submission) {
  FetchedWorkflows source;
  for (const auto& [path, bytes] : submission->files)
    source.files[planner::WorkflowLocation{.path = path}].bytes = bytes;
  while (true) {
    auto workflow = planner::load_workflow(submission->workflow, submission->files.at(submission->workflow), source);
    if (source.missing.empty() || source.files.size() > max_called_files) co_return workflow;
    const std::set<planner::WorkflowLocation> missing = std::exchange(source.missing, {});
    for (const planner::WorkflowLocation& location : missing) {
      planner::WorkflowFile file = co_await fetch_workflow(repositories, run, location);
      source.files[location] = std::move(file);
    }
  }
}

Task<> await_events(std::shared_ptr<Run> run, std::uint64_t offset) {
  while (run->events.size() <= offset && !run->finished && !run->events.broken()) co_await run->changed.wait();
}

Task<> await_events_a_while(std::shared_ptr<Run> run, std::uint64_t offset, Duration limit) {
  Task<bool> waiting = with_timeout(await_events(std::move(run), offset), limit);
  co_await std::move(waiting);
}

class RunApi {
 public:
  explicit RunApi(const HubParts& hub) : hub_(hub) {}

  Task<> submit(Call* call) {
    hub_.require_admin(*call);
    call->body = co_await call->exchange->read_body(max_submission_bytes);
    Json body;
    try {
      const std::int64_t id = co_await start(decode_submission(call->json()), call->origin());
      body["id"] = id;
    } catch (const UsageError& failure) {
      throw rest_refusal(422, failure.what());
    }
    Reply reply = json_reply(body, 201);
    co_await call->exchange->reply(std::move(reply));
  }

  Task<> events(Call* call) {
    hub_.require_admin(*call);
    const std::int64_t id = run_id_of(*call);
    const auto offset =
        static_cast<std::uint64_t>(std::max<std::int64_t>(parse_integer(call->query("offset")).value_or(0), 0));
    const std::shared_ptr<Run> run = hub_.scheduler.find_run(id);
    if (run && run->events.size() <= offset) {
      Task<bool> waiting =
          race(await_events_a_while(run, offset, hub_.options.poll_time), call->exchange->client_gone());
      co_await std::move(waiting);
    }
    Reply reply;
    reply.headers["Content-Type"] = "application/octet-stream";
    reply.body = read_at(open_for_reading(hub_.storage.run_folder(id) / "events").get(), offset, max_page_bytes);
    if (reply.body.empty() && (!run || run->finished || run->events.broken())) {
      throw rest_refusal(410,
                         "The run has no more events: it has ended, the hub was restarted, or the hub's disk is full.");
    }
    co_await call->exchange->reply(std::move(reply));
  }

  Reply list(const Call& call) {
    hub_.require_admin(call);
    Json runs = Json::array();
    for (const auto& [key, run] : hub_.scheduler.runs()) {
      runs.push_back({{"id", run->id}, {"repository", run->repository}, {"ref", run->ref}});
    }
    return json_reply({{"runs", runs}});
  }

  Reply cancel(const Call& call) {
    hub_.require_admin(call);
    if (const std::shared_ptr<Run> run = hub_.scheduler.find_run(run_id_of(call))) {
      hub_.scheduler.cancel_run(*run, call.query("force") == "true");
    }
    return json_reply(Json::object(), 202);
  }

 private:
  std::int64_t run_id_of(const Call& call) const {
    const std::int64_t id = parse_integer(call.part("run")).value_or(0);
    if (!is_file(hub_.storage.run_folder(id) / "events")) throw rest_refusal(404, "Not Found: no such run");
    return id;
  }

  void attach_source(Run& run, Source source) const {
    run.repository = source.repository;
    run.default_branch = source.default_branch;
    if (source.sha.empty()) return;
    if (hub_.options.standing && !source.view.object_folders.empty()) {
      throw UsageError("a standing hub reads no `object_folders`; push the commits to it");
    }
    if (source.view.object_folders.empty()) {
      const fs::path pushed = hub_.repositories.pushed_folder(source.repository);
      source.view.object_folders.push_back((pushed / "objects").string());
      // What an earlier shallow clone pushed stays shallow, since git takes the hub to have the history behind it.
      source.view.shallow += read_file_if_present(pushed / "shallow").value_or("");
    }
    for (const std::string& ref :
         {source.view.head, std::string("refs/pull/1/merge"), std::string("refs/pull/1/head")}) {
      source.view.refs[ref] = source.sha;
    }
    run.git_folder = hub_.storage.temporary();
    write_git_view(run.git_folder->path(), source.view);
  }

  Task<std::int64_t> start(Submission submission, std::string origin) {
    Task<RunNumbers> numbering =
        hub_.storage.new_run(to_lower(submission.source.repository) + '/' + submission.workflow);
    const RunNumbers numbers = co_await std::move(numbering);
    const auto run = std::make_shared<Run>(numbers.id, hub_.storage.run_folder(numbers.id));
    try {
      attach_source(*run, submission.source);
      const std::shared_ptr<const planner::LoadedWorkflow> workflow =
          co_await load(&hub_.repositories, run, &submission);
      hub_.scheduler.start_run(run, prepare(*run, std::move(submission), workflow, numbers, origin));
    } catch (const UsageError&) {
      remove_tree(run->folder);
      throw;
    }
    co_return run->id;
  }

  static planner::RunRequest prepare(Run& run, Submission submission,
                                     const std::shared_ptr<const planner::LoadedWorkflow>& workflow,
                                     const RunNumbers& numbers, const std::string& origin) {
    const std::string event = submission.event.empty() ? workflow->default_event() : submission.event;
    const workflow::Value github = github_context(submission, event, numbers, origin);
    run.workflow = submission.workflow;
    run.ref = github["ref"].string();
    run.sha = github["sha"].string();
    run.plan_id = make_uuid();
    run.token_secret = run.github_token = make_opaque_token("ghs_");
    std::erase_if(submission.secrets, [&](const auto& secret) {
      if (iequals(secret.first, "GITHUB_TOKEN")) run.token_secret = secret.second;
      return iequals(secret.first, "GITHUB_TOKEN");
    });
    return {.workflow = workflow,
            .event = event,
            .github = github,
            .inputs = std::move(submission.inputs),
            .secrets = std::move(submission.secrets),
            .vars = std::move(submission.vars),
            .only_jobs = std::move(submission.jobs),
            .github_token = run.token_secret};
  }

  HubParts hub_;
};

}  // namespace

void add_run_api(Router& router, const HubParts& hub) {
  const auto api = std::make_shared<RunApi>(hub);
  const std::string runs(runs_path);
  router.add("GET", runs, api, &RunApi::list);
  router.add("POST", runs, api, &RunApi::submit);
  router.add("GET", runs + "/{run}/events", api, &RunApi::events);
  router.add("POST", runs + "/{run}/cancel", api, &RunApi::cancel);
}

}  // namespace harrier::hub
