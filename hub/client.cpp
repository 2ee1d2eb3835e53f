#include "hub/client.hpp"

#include "base/net/curl_client.hpp"
#include "base/net/proxy.hpp"
#include "base/net/url.hpp"
#include "base/os/host.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"

namespace harrier::hub {
namespace {

/// The hub may have to fetch called workflows before it answers.
constexpr std::chrono::minutes call_limit{10};
constexpr int max_attempts = 6;

}  // namespace

RunClient::RunClient(const Loop& loop, HubAccess access)
    : access_(std::move(access)), http_(make_http_client(loop, {.private_ca_pem = access_.ca_pem})) {}

Task<HttpResponse> RunClient::call(std::string method, std::string path, std::string body) {
  HttpRequest request{.method = std::move(method),
                      .url = join_url(access_.url, std::string(runs_path) + path),
                      .body = std::move(body),
                      .timeout = call_limit};
  request.headers.emplace_back("Authorization", "Bearer " + access_.token);
  request.headers.emplace_back("Content-Type", "application/json");
  HttpResponse response = co_await http_->send(std::move(request));
  if (response.ok()) co_return response;
  const std::string message =
      json_string(try_parse_json(response.body).value_or(nullptr), "message", trim(response.body).substr(0, 500));
  if (response.status == 422) throw UsageError(message);
  if (response.status == 401) {
    throw UsageError(
        "the hub at {} refused the token; give --hub-token-file the file hub/token of that hub's state folder",
        access_.url);
  }
  throw Error("the hub at {} answered {}: {}", access_.url, response.status, message);
}

Task<> RunClient::push(Source* source, fs::path scratch) {
  // This also finds a wrong address, certificate or token, and says so more clearly than git would.
  Task<HttpResponse> probing = call("GET", std::string(), std::string());
  co_await std::move(probing);
  if (source->sha.empty()) co_return;
  // Named by their ids, the refs of different runs never clash, and show the next push what the hub has.
  GitView tips{.object_folders = std::exchange(source->view.object_folders, {}), .shallow = source->view.shallow};
  tips.refs["refs/commits/" + source->sha] = source->sha;
  for (const auto& [name, id] : source->view.refs) tips.refs["refs/commits/" + id] = id;
  write_git_view(scratch, tips);
  Git git = Git::in(scratch).with_setting("http.extraHeader",
                                          "Authorization: Basic " + base64_encode("harrier:" + access_.token));
  const std::optional<Url> hub = Url::parse(access_.url);
  if (hub && ProxySettings::from_environment(current_environment()).proxy_for(*hub).empty()) {
    git = git.with_setting("http.proxy", "");
  }
  if (!access_.ca_pem.empty()) {
    write_file(scratch / "ca.pem", access_.ca_pem);
    git = git.with_variable("GIT_SSL_CAINFO", (scratch / "ca.pem").string());
  }
  const std::string url = join_url(access_.url, source->repository + ".git");
  for (int attempt = 1;; ++attempt) {
    Task<CommandOutput> pushing =
        git.attempt("push", "--quiet", "--no-verify", "--", url, "refs/commits/*:refs/commits/*");
    const CommandOutput output = co_await std::move(pushing);
    if (output.exit_code == 0) co_return;
    // Another run may have pushed the same commits at the same moment.
    if (attempt == 3) throw Error("cannot send the repository to the hub: {}", trim(output.err));
  }
}

Task<> RunClient::submit(Submission submission) {
  Task<HttpResponse> submitting = call("POST", std::string(), dump_json(encode_submission(submission)));
  const HttpResponse response = co_await std::move(submitting);
  run_id_ = json_integer(parse_json(response.body, "the hub's answer"), "id");
}

Task<std::vector<RunEvent>> RunClient::next_events() {
  for (int attempt = 1;; ++attempt) {
    try {
      Task<HttpResponse> asking = call("GET", fmt::format("/{}/events?offset={}", run_id_, offset_), std::string());
      const HttpResponse response = co_await std::move(asking);
      offset_ += response.body.size();
      co_return decoder_.feed(response.body);
    } catch (const NetworkError&) {
      if (attempt == max_attempts) throw;
    }
    co_await sleep_for(Duration(250 << attempt));
  }
}

Task<> RunClient::cancel(bool force) {
  Task<HttpResponse> cancelling = call("POST", fmt::format("/{}/cancel?force={}", run_id_, force), std::string());
  co_await std::move(cancelling);
}

}  // namespace harrier::hub
