#include "hub/hub.hpp"

#include "base/os/host.hpp"
#include "base/os/sockets.hpp"
#include "base/text/json.hpp"
#include "hub/api/services.hpp"
#include "hub/store/blobs.hpp"
#include "hub/store/repositories.hpp"

namespace harrier::hub {
namespace {

Fd claim_folder(const HubOptions& options) {
  if (!options.standing) return {};
  Fd lock = try_lock_file(options.folder / "lock");
  if (!lock)
    throw Error("another hub is using {}; stop it, or give this one another --state-dir", options.folder.string());
  fs::remove(options.folder / "url");
  return lock;
}

std::optional<fs::path> kept_at(const HubOptions& options, std::string_view name) {
  return options.standing ? std::optional(options.folder / name) : std::nullopt;
}

std::vector<std::string> hosts_of(const HubOptions& options) {
  std::vector<std::string> hosts = options.host_names;
  hosts.insert(hosts.end(), {"localhost", "hub.localhost", "127.0.0.1", "::1"});
  if (options.standing) hosts.push_back(host_name());
  const std::vector<std::string> addresses =
      options.listen.is_wildcard() ? local_addresses() : std::vector{options.listen.host};
  hosts.insert(hosts.end(), addresses.begin(), addresses.end());
  return hosts;
}

std::string url_of(const HubOptions& options, ListenAddress address) {
  if (!options.host_names.empty()) {
    address.host = options.host_names.front();
  } else if (address.is_wildcard()) {
    address.host = address.host == "::" ? "::1" : "127.0.0.1";
  }
  const std::string authority = address.authority();
  return "https://" + (address.port == 443 ? authority.substr(0, authority.rfind(':')) : authority);
}

}  // namespace

std::shared_ptr<Job> HubParts::job_of(const Call& call) const {
  const Json claims = identity.verify(TokenKind::job, call.credential("Bearer"));
  if (claims.is_null()) throw twirp_refusal(401, "This call needs a job's token.");
  std::shared_ptr<Job> job = scheduler.find_job(json_string(claims, "job_id"));
  if (!job || job->state != Job::State::running) throw twirp_refusal(404, "The job has ended.");
  return job;
}

std::shared_ptr<Job> HubParts::job_of(const Call& call, const Json& request) const {
  std::shared_ptr<Job> job = job_of(call);
  if (json_string(request, "workflow_run_backend_id") != job->run->plan_id ||
      json_string(request, "workflow_job_run_backend_id") != job->id) {
    throw twirp_refusal(403, "The token is not for the job that the request names.");
  }
  return job;
}

std::shared_ptr<Run> HubParts::run_of(const Call& call) const {
  std::shared_ptr<Run> run = scheduler.find_run_by_token(call.api_token());
  if (!run) require_admin(call);
  return run;
}

std::string HubParts::tenant_scope(const Call& call, bool to_register) const {
  const Json claims = identity.verify(TokenKind::tenant, call.credential("Bearer"));
  if (claims.is_null()) throw pipelines_refusal(401, "UnauthorizedRequestException", "This call needs a tenant token.");
  if (to_register && json_string(claims, "event") != "register") {
    throw pipelines_refusal(403, "AccessDeniedException", "This token is for removing runners.");
  }
  if (!contains(call.header("Accept") + call.header("Content-Type"), "api-version=") &&
      call.query("api-version").empty()) {
    throw pipelines_refusal(400, "VssVersionNotSpecifiedException", "No api-version was supplied for the request.");
  }
  return json_string(claims, "scope");
}

void HubParts::require_admin(const Call& call) const {
  if (!identity.is_admin_token(call.api_token())) throw rest_refusal(401, "Bad credentials");
}

struct Hub::State {
  State(const Loop& loop, HubOptions given)
      : options(std::move(given)),
        storage(options.folder),
        lock(claim_folder(options)),
        identity(kept_at(options, "identity.json")),
        runners(kept_at(options, "runners")),
        tasks(loop),
        scheduler(options, runners, tasks),
        blobs(storage, identity),
        repositories(options, storage),
        server(loop, options.listen, issue_server_certificate(identity.authority(), hosts_of(options)),
               std::bind_front(&Router::handle, &router)),
        url(url_of(options, server.address())) {}

  Task<> prune_daily() const {
    while (true) {
      Task<> pruning = run_blocking(std::bind_front(&Storage::prune, &storage));
      co_await std::move(pruning);
      co_await sleep_for(std::chrono::days(1));
    }
  }

  HubOptions options;
  Storage storage;
  Fd lock;
  Identity identity;
  Runners runners;
  TaskGroup tasks;
  Scheduler scheduler;
  Blobs blobs;
  Repositories repositories;
  Router router;
  HttpServer server;
  std::string url;
};

Hub::Hub(const Loop& loop, HubOptions options) : state_(std::make_unique<State>(loop, std::move(options))) {
  State& state = *state_;
  for (const std::string& group : state.options.runner_groups) add_runner_group(group);
  const HubParts parts{state.options,   state.storage, state.identity,    state.runners,
                       state.scheduler, state.blobs,   state.repositories};
  state.blobs.add_routes(state.router);
  for (const auto add : {add_broker, add_run_service, add_results_service, add_timeline_service, add_scale_set_service,
                         add_token_service, add_pipelines_service, add_registration_api, add_artifact_service,
                         add_cache_service, add_workflow_runs_api, add_run_api, add_source_service}) {
    add(state.router, parts);
  }
  if (!state.options.standing) return;
  write_file_atomically(state.storage.folder() / "ca.pem", ca_pem(), 0644, Durability::process_crash);
  write_file_atomically(state.storage.folder() / "token", admin_token() + '\n', 0600, Durability::process_crash);
  write_file_atomically(state.storage.folder() / "url", url() + '\n', 0644, Durability::process_crash);
}

Hub::~Hub() {
  std::error_code ignored;
  if (state_->options.standing) fs::remove(state_->storage.folder() / "url", ignored);
}

const std::string& Hub::url() const {
  return state_->url;
}

const std::string& Hub::admin_token() const {
  return state_->identity.admin_token();
}

const std::string& Hub::ca_pem() const {
  return state_->identity.authority().certificate_pem;
}

void Hub::add_runner_group(const std::string& name) {
  state_->runners.add_group(name);
}

Task<> Hub::serve() {
  state_->tasks.spawn_isolated("tidying the hub's folder", state_->prune_daily());
  Task<> serving = state_->server.serve();
  co_await state_->tasks.run(std::move(serving));
}

}  // namespace harrier::hub
