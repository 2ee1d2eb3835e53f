#include "tests/daemon/fake_server.hpp"

#include <algorithm>

#include "base/text/json.hpp"
#include "protocol/runner/runner_version.hpp"

namespace harrier::daemon {
namespace {

using Call = FakeServer::Call;

Call call_of(const HttpRequest& request) {
  const std::string path = request.url.substr(0, request.url.find('?'));
  const std::string last = path.substr(path.rfind('/') + 1);
  if (request.method == "DELETE") return last == "session" ? Call::close : Call::remove;
  if (last.ends_with("-token")) return Call::grant;
  const std::map<std::string, Call> by_name{{"token", Call::token},
                                            {"session", Call::open},
                                            {"message", Call::poll},
                                            {"acknowledge", Call::acknowledge},
                                            {"acquirejob", Call::acquire},
                                            {"latest", Call::release},
                                            {"runner-registration", Call::tenant},
                                            {"runner-groups", Call::groups},
                                            {"runners", Call::find},
                                            {"register", Call::add}};
  if (!by_name.contains(last)) throw NetworkError(NetworkError::Kind::unreachable, "nothing is at " + path);
  return by_name.at(last);
}

StringMap query_of(const HttpRequest& request) {
  StringMap query;
  for (const std::string& pair : split_list(request.url.substr(request.url.find('?') + 1), "&"))
    query[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
  return query;
}

HttpResponse reply_of(const Json& body) {
  return {.status = 200, .body = dump_json(body)};
}

HttpResponse reply_of(const FakeServer::Fault& fault) {
  return {.status = fault.status, .body = fault.body};
}

}  // namespace

class FakeServer::Client final : public HttpClient {
 public:
  explicit Client(FakeServer* server) : server_(*server) {}

  Task<HttpResponse> send(HttpRequest request) override {
    const Duration limit = request.timeout;
    Task<HttpResponse> exchanging = server_.exchange(std::move(request));
    std::optional<HttpResponse> reply = co_await with_timeout(std::move(exchanging), limit);
    if (!reply) throw NetworkError(NetworkError::Kind::timeout, "no reply came");
    co_await sleep_for(distance);
    co_return std::move(*reply);
  }

  Task<std::unique_ptr<WebSocketSender>> open_websocket(std::string, HttpHeaders) override {
    throw NetworkError(NetworkError::Kind::unreachable, "only a worker has a use for one");
  }

 private:
  FakeServer& server_;
};

FakeServer::Fault FakeServer::Fault::named(std::string_view error_kind, int times) {
  return {.status = 400,
          .body = dump_json({{"source", "actions-broker-listener"}, {"errorKind", error_kind}}),
          .times = times};
}

std::unique_ptr<HttpClient> FakeServer::make_client() {
  return std::make_unique<Client>(this);
}

void FakeServer::offer(const std::string& job_id, bool even_if_busy) {
  tell("RunnerJobRequest",
       {{"runner_request_id", job_id}, {"run_service_url", "https://run.test/"}, {"should_acknowledge", true}},
       even_if_busy);
}

void FakeServer::cancel(const std::string& job_id, std::string_view timeout) {
  tell("JobCancellation", {{"jobId", job_id}, {"timeout", timeout}});
}

void FakeServer::tell(std::string type, const Json& body, bool even_if_busy) {
  messages_.push_back({dump_json({{"messageType", std::move(type)}, {"body", dump_json(body)}}), even_if_busy});
  changed_.notify_all();
}

Task<HttpResponse> FakeServer::exchange(HttpRequest request) {
  co_await sleep_for(distance);
  const Call call = call_of(request);
  ++calls[call];
  if (const auto found = faults.find(call); found != faults.end() && found->second.times-- > 0) {
    const Fault fault = found->second;
    if (fault.kind == Fault::Kind::silent) co_await sleep_for(std::chrono::hours(24));
    if (fault.kind == Fault::Kind::broken) throw NetworkError(NetworkError::Kind::broken, "the connection broke");
    co_return reply_of(fault);
  }
  if (call != Call::poll) co_return answer(call, request);
  Task<HttpResponse> holding = hold_poll(query_of(request));
  co_return co_await std::move(holding);
}

Task<HttpResponse> FakeServer::hold_poll(StringMap query) {
  if (!sessions.contains(query["sessionId"])) co_return reply_of(Fault::named("RunnerSessionInvalid"));
  version_polled = query["runnerVersion"];
  if (protocol::is_older_version(version_polled, oldest_version))
    co_return reply_of(Fault::named("RunnerVersionTooOld"));
  const auto entry = listening.insert(sessions[query["sessionId"]] + ' ' + query["status"]);
  const std::shared_ptr<void> until_it_ends(nullptr, [this, entry](void*) { listening.erase(entry); });
  for (bool has_news = true; has_news && sessions.contains(query["sessionId"]);) {
    const auto next = std::ranges::find_if(
        messages_, [&query](const Waiting& message) { return message.even_if_busy || query["status"] == "Online"; });
    if (next != messages_.end()) {
      HttpResponse reply{.status = 200, .body = next->envelope};
      messages_.erase(next);
      co_return reply;
    }
    has_news = co_await changed_.wait_for(std::chrono::seconds(50));
  }
  co_return reply_of(Json());
}

HttpResponse FakeServer::answer(Call call, const HttpRequest& request) {
  const Json body = try_parse_json(request.body).value_or(Json());
  const std::string number = std::to_string(calls[call]);
  switch (call) {
    case Call::token: return reply_of({{"access_token", "token"}, {"expires_in", 86400}});
    case Call::open:
      sessions[number] = json_string(json_member(body, "agent"), "name");
      return reply_of({{"sessionId", number}});
    case Call::close:
      sessions.erase(query_of(request)["sessionId"]);
      changed_.notify_all();
      break;
    case Call::acquire: {
      const Json endpoint{{"name", "SystemVssConnection"}, {"authorization", {{"parameters", {{"AccessToken", "t"}}}}}};
      acquired.push_back(json_string(body, "jobMessageId"));
      return reply_of({{"messageType", "RunnerJobRequest"},
                       {"jobId", acquired.back()},
                       {"resources", {{"endpoints", Json::array({endpoint})}}}});
    }
    case Call::release: return reply_of({{"tag_name", "v" + newest_release}});
    case Call::grant:
    case Call::tenant: return reply_of({{"token", "t"}, {"url", "https://pipelines.test/"}, {"use_v2_flow", true}});
    case Call::groups: return reply_of({{"runner_groups", Json::array({Json{{"id", 1}, {"default", true}}})}});
    case Call::add: {
      std::vector<std::string>& labels = runners[names_by_id_[number] = json_string(body, "name")];
      labels.clear();
      for (const Json& label : json_array(body, "labels")) labels.push_back(json_string(label, "name"));
      const Json authorization{{"server_url", "https://broker.test/"},
                               {"client_id", "client-" + number},
                               {"authorization_url", "https://tokens.test/token"}};
      return reply_of({{"id", calls[call]}, {"authorization", authorization}});
    }
    case Call::remove: runners.erase(names_by_id_[request.url.substr(request.url.rfind('/') + 1)]); break;
    case Call::find:
    case Call::poll:
    case Call::acknowledge: break;
  }
  return reply_of(Json::object());
}

}  // namespace harrier::daemon
