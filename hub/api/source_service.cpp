// Source code for jobs: resolving and downloading actions, and repositories over git's smart HTTP.
#include "base/text/json.hpp"
#include "hub/api/services.hpp"
#include "hub/store/blobs.hpp"
#include "hub/store/git.hpp"
#include "hub/store/repositories.hpp"

namespace harrier::hub {
namespace {

constexpr std::size_t piece_bytes = 64 << 10;
constexpr std::uint64_t max_push_bytes = std::uint64_t{16} << 30;
constexpr std::uint64_t max_fetch_request_bytes = 64 << 20;

/// Reads a CGI program's header lines.
Reply cgi_head(std::string_view lines) {
  Reply head;
  for (const std::string_view line : split(lines, '\n')) {
    const auto field = split_once(line, ":");
    if (!field) continue;
    if (iequals(field->first, "Status")) {
      head.status = static_cast<int>(parse_integer(trim(field->second).substr(0, 3)).value_or(500));
    } else if (!iequals(field->first, "Content-Length")) {
      head.headers[std::string(field->first)] = trim(field->second);
    }
  }
  return head;
}

/// Answers with what the program prints. With no `head` it is a CGI program, and prints its own.
Task<> stream_output(Exchange* exchange, ProcessSpec spec, Fd input, std::optional<Reply> head) {
  const Loop loop = co_await current_loop;
  Pipe pipe = make_pipe();
  const Fd errors = open_unnamed_file(fs::temp_directory_path());
  spec.descriptors = {input.get(), pipe.write_end.get(), errors.get()};
  Process process = Process::spawn(loop, spec);
  pipe.write_end.close();
  AsyncFd output(loop, std::move(pipe.read_end));

  std::string buffer(piece_bytes, '\0');
  std::string unsent;
  bool has_begun = false;
  while (true) {
    const std::size_t count = co_await output.read(buffer);
    if (count == 0) break;
    unsent.append(buffer, 0, count);
    if (const std::size_t end = head ? std::string::npos : unsent.find("\r\n\r\n"); end != std::string::npos) {
      head = cgi_head(unsent.substr(0, end));
      unsent.erase(0, end + 4);
    }
    if (!head) continue;
    if (!std::exchange(has_begun, true)) co_await exchange->begin_reply(*head, std::nullopt);
    co_await exchange->write(unsent);
    unsent.clear();
  }
  const int exit_code = co_await process.wait();
  if (exit_code != 0) throw Error("git failed: {}", trim(read_at(errors.get(), 0, 4096)));
}

std::string repository_of(const Call& call) {
  const std::string name = call.part("owner") + '/' + call.part("repo");
  return name.ends_with(".git") ? name.substr(0, name.size() - 4) : name;
}

Task<> send_archive(Exchange* exchange, std::string name, Commit commit, bool as_zip) {
  const std::string prefix = fmt::format("--prefix={}-{}/", replace_all(name, "/", "-"), commit.sha.substr(0, 7));
  ProcessSpec spec = Git::in(commit.git_folder)
                         .with_setting("tar.umask", "022")
                         .with_setting("core.autocrlf", "false")
                         .command("archive", as_zip ? "--format=zip" : "--format=tar.gz", "-1", prefix, commit.sha);
  Reply head;
  head.headers["Content-Type"] = as_zip ? "application/zip" : "application/x-gzip";
  return stream_output(exchange, std::move(spec), Fd(), std::move(head));
}

class SourceService {
 public:
  explicit SourceService(const HubParts& hub) : hub_(hub) {}

  Task<> resolve_actions(Call* call) {
    call->body = co_await call->exchange->read_body(Router::max_body_bytes);
    const std::shared_ptr<Job> job = hub_.job_of(*call);
    const bool is_legacy = call->parts.contains("scope");
    if (job->id != (is_legacy ? call->query("jobId") : call->part("job")) || job->run->plan_id != call->part("plan")) {
      throw rest_refusal(403, "The token is not for the job that the request names.");
    }
    const Json request = call->json();
    Json actions = Json::object();
    Json errors = Json::object();
    for (const Json& action : json_array(request, "actions")) {
      const std::string name = json_string(action, is_legacy ? "nameWithOwner" : "action");
      const std::string ref = json_string(action, is_legacy ? "ref" : "version");
      const std::string key = name + '@' + ref;
      try {
        const Commit commit = co_await resolve_once(job->run, name, ref);
        actions[key] = describe_action(call->origin(), name, ref, commit.sha, is_legacy);
      } catch (const Error& failure) {
        const std::string message = fmt::format("Unable to resolve action `{}`: {}", key, failure.what());
        if (is_legacy) throw pipelines_refusal(400, "UnresolvableActionDownloadInfoException", message);
        errors[key]["message"] = message;
      }
    }
    Json body;
    body["actions"] = std::move(actions);
    if (!errors.empty()) body["errors"] = errors;
    Reply reply = json_reply(body, errors.empty() ? 200 : 422);
    co_await call->exchange->reply(std::move(reply));
  }

  Task<> download_action(Call* call) {
    const std::shared_ptr<Run> run = hub_.run_of(*call);
    const std::string name = repository_of(*call);
    const std::string key = to_lower(name) + '@' + call->part("sha");
    if (!run || !run->resolved.contains(key))
      throw rest_refusal(404, "Not Found: this run has not resolved that commit");
    co_await send_archive(call->exchange, name, run->resolved.at(key), call->part("format") == "zip");
  }

  Task<> download_tarball(Call* call) {
    const std::shared_ptr<Run> run = hub_.run_of(*call);
    const std::string name = repository_of(*call);
    Commit commit;
    try {
      commit = co_await hub_.repositories.resolve(run, name, call->part("ref"));
    } catch (const Error& failure) {
      throw rest_refusal(404, fmt::format("Not Found: {}: {}", name, failure.what()));
    }
    co_await send_archive(call->exchange, name, commit, false);
  }

  Task<> describe_repository(Call* call) {
    const std::shared_ptr<Run> run = hub_.run_of(*call);
    const std::string name = repository_of(*call);
    const fs::path git_folder = co_await find(run, name);
    Task<CommandOutput> asking = Git::in(git_folder).attempt("symbolic-ref", "--short", "HEAD");
    const CommandOutput head = co_await std::move(asking);
    const bool is_own = run && iequals(name, run->repository);
    Json body;
    body["name"] = call->part("repo");
    body["full_name"] = name;
    body["owner"]["login"] = call->part("owner");
    body["private"] = true;
    body["default_branch"] = is_own ? run->default_branch : std::string(trim(head.out));
    Reply reply = json_reply(body);
    co_await call->exchange->reply(std::move(reply));
  }

  Task<> advertise_refs(Call* call) { return serve_git(call, "info/refs", call->query("service")); }
  Task<> upload_pack(Call* call) { return serve_git(call, "git-upload-pack", "git-upload-pack"); }
  Task<> receive_pack(Call* call) { return serve_git(call, "git-receive-pack", "git-receive-pack"); }

 private:
  static Json describe_action(const std::string& origin, const std::string& name, const std::string& ref,
                              const std::string& sha, bool is_legacy) {
    return {{is_legacy ? "nameWithOwner" : "name", name},
            {is_legacy ? "ref" : "version", ref},
            {is_legacy ? "resolvedNameWithOwner" : "resolved_name", name},
            {is_legacy ? "resolvedSha" : "resolved_sha", sha},
            {is_legacy ? "tarballUrl" : "tar_url", fmt::format("{}/_codeload/{}/tar.gz/{}", origin, name, sha)},
            {is_legacy ? "zipballUrl" : "zip_url", fmt::format("{}/_codeload/{}/zip/{}", origin, name, sha)}};
  }

  /// All jobs of a run get the same commit for a ref.
  Task<Commit> resolve_once(std::shared_ptr<Run> run, std::string name, std::string ref) {
    const std::string prefix = to_lower(name) + '@';
    if (!run->resolved.contains(prefix + ref)) {
      const Commit commit = co_await hub_.repositories.resolve(run, name, ref);
      run->resolved.emplace(prefix + ref, commit);
      run->resolved.emplace(prefix + commit.sha, commit);
    }
    co_return run->resolved.at(prefix + ref);
  }

  Task<fs::path> find(std::shared_ptr<Run> run, std::string name) {
    try {
      co_return co_await hub_.repositories.find(run, name);
    } catch (const Error& failure) {
      throw Refusal(404, fmt::format("Repository {} not found: {}", name, failure.what()));
    }
  }

  /// The run that may make this call; null for the hub's owner.
  std::shared_ptr<Run> authorize_git(const Call& call, std::string_view service) const {
    std::shared_ptr<Run> run = hub_.scheduler.find_run_by_token(call.api_token());
    if (!run && !hub_.identity.is_admin_token(call.api_token())) {
      Reply challenge = Refusal(401, "Give the job's GITHUB_TOKEN as the password.").reply();
      challenge.headers["WWW-Authenticate"] = "Basic realm=\"Harrier\"";
      throw Refusal(std::move(challenge));
    }
    if (service != "git-upload-pack" && (service != "git-receive-pack" || run)) {
      throw Refusal(403, "A job can fetch from the Harrier hub, by smart HTTP, but cannot push to it.");
    }
    return run;
  }

  static ProcessSpec backend(const Call& call, const fs::path& git_folder, const std::string& path) {
    const RequestHead& request = call.exchange->request();
    return Git(StringMap{{"PATH_TRANSLATED", (git_folder / path).generic_string()},
                         {"GIT_HTTP_EXPORT_ALL", "1"},
                         {"REQUEST_METHOD", request.method},
                         {"QUERY_STRING", request.query},
                         {"CONTENT_TYPE", call.header("Content-Type")},
                         {"HTTP_CONTENT_ENCODING", call.header("Content-Encoding")},
                         {"HTTP_GIT_PROTOCOL", call.header("Git-Protocol")}})
        .with_setting("safe.directory", "*")
        .with_setting("uploadpack.allowAnySHA1InWant", "true")
        .with_setting("uploadpack.allowFilter", "true")
        .with_setting("http.receivepack", "true")
        .with_setting("receive.shallowUpdate", "true")
        .with_setting("receive.autogc", "false")
        .command("http-backend");
  }

  Task<> serve_git(Call* call, std::string path, std::string service) {
    const std::shared_ptr<Run> run = authorize_git(*call, service);
    const bool is_push = service == "git-receive-pack";
    const std::string name = repository_of(*call);
    Fd input = open_unnamed_file(hub_.storage.folder() / "tmp");
    co_await receive_body(call->exchange, input.get(), 0, is_push ? max_push_bytes : max_fetch_request_bytes);
    fs::path git_folder;
    if (is_push) {
      git_folder = hub_.repositories.pushed_folder(name);
    } else {
      git_folder = co_await find(run, name);
    }
    Task<> streaming = stream_output(call->exchange, backend(*call, git_folder, path), std::move(input), std::nullopt);
    co_await std::move(streaming);
  }

  HubParts hub_;
};

}  // namespace

void add_source_service(Router& router, const HubParts& hub) {
  const auto service = std::make_shared<SourceService>(hub);
  router.add("POST", std::string(plan_pattern) + "actionsdownloadinfo", service, &SourceService::resolve_actions);
  router.add("POST", "/actions/build/{plan}/jobs/{job}/runnerresolve/actions", service,
             &SourceService::resolve_actions);
  router.add("GET", "/_codeload/{owner}/{repo}/{format}/{sha}", service, &SourceService::download_action);
  router.add("GET", "/api/v3/repos/{owner}/{repo}", service, &SourceService::describe_repository);
  router.add("GET", "/api/v3/repos/{owner}/{repo}/tarball/{ref...}", service, &SourceService::download_tarball);
  router.add("GET", "/{owner}/{repo}/info/refs", service, &SourceService::advertise_refs);
  router.add("POST", "/{owner}/{repo}/git-upload-pack", service, &SourceService::upload_pack);
  router.add("POST", "/{owner}/{repo}/git-receive-pack", service, &SourceService::receive_pack);
}

}  // namespace harrier::hub
