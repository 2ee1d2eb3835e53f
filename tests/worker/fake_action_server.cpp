#include "tests/worker/fake_action_server.hpp"

#include "base/net/url.hpp"
#include "base/text/json.hpp"

namespace harrier::worker {

protocol::JobMessage FakeActionServer::job_message() {
  protocol::JobMessage message{.ticket = {.token = "job-token", .display_name = "test", .repository = "acme/app"}};
  message.variables["system.github.launch_endpoint"].value = "https://launch.invalid/";
  return message;
}

std::string FakeActionServer::archive_of(const StringMap& files) {
  constexpr std::size_t block = 512;
  std::string archive;
  for (const auto& [name, content] : files) {
    std::string header(block, '\0');
    const auto put = [&header](std::size_t at, const std::string& text) { header.replace(at, text.size(), text); };
    put(0, "top/" + name);
    put(100, "0000644");
    put(124, fmt::format("{:011o}", content.size()));
    // The sum counts its own field as blanks. The type follows it.
    put(148, "        0");
    unsigned sum = 0;
    for (const char byte : header) sum += static_cast<unsigned char>(byte);
    put(148, fmt::format("{:06o}", sum) + '\0');
    archive += header + content;
    archive.resize((archive.size() + block - 1) / block * block);
  }
  return archive + std::string(2 * block, '\0');
}

Task<HttpResponse> FakeActionServer::send(HttpRequest request) {
  const Duration time = request.on_body ? download_time : resolve_time;
  if (time != Duration()) co_await sleep_for(time);
  HttpResponse reply{.status = 200};
  if (request.on_body) {
    const auto found = repositories.find(Url::parse(request.url).value().path.substr(1));
    if (found == repositories.end()) {
      reply.status = 404;
    } else {
      request.on_body(archive_of(found->second));
    }
    co_return reply;
  }
  const Json asked = parse_json(request.body, "the request");
  Json answer;
  for (const Json& action : json_array(asked, "actions")) {
    const std::string name = json_string(action, "action");
    Json& info = answer["actions"][name + '@' + json_string(action, "version")];
    info["resolved_sha"] = commit;
    info["tar_url"] = "https://archives.invalid/" + name;
  }
  reply.body = dump_json(answer);
  co_return reply;
}

Task<std::unique_ptr<WebSocketSender>> FakeActionServer::open_websocket(std::string, HttpHeaders) {
  throw NetworkError(NetworkError::Kind::unreachable, "there is no feed");
}

}  // namespace harrier::worker
